#include "measure.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <benchmark/benchmark.h>

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;
using Stopwatch = std::chrono::steady_clock;

// Alone, runs are short so that some are undisturbed. Together they are long enough to overlap.
constexpr auto solo_run = 2ms;
constexpr auto crowd_run = 8ms;
constexpr std::int64_t batch = 2048;

double nanoseconds(Stopwatch::duration time) {
  return std::chrono::duration<double, std::nano>{time}.count();
}

struct Tally {
  std::int64_t calls = 0;
  std::int64_t admitted = 0;
  Stopwatch::time_point start;
  Stopwatch::time_point end;
  std::vector<double> latencies;
};

Tally count_calls(const Subject& subject, Stopwatch::duration length) {
  Tally tally;
  tally.start = Stopwatch::now();
  do {
    tally.admitted += subject(batch);
    tally.calls += batch;
    tally.end = Stopwatch::now();
  } while (tally.end - tally.start < length);
  return tally;
}

/// Each figure includes one reading of the stopwatch.
Tally time_each_call(const Subject& subject, Stopwatch::duration length) {
  Tally tally;
  tally.latencies.reserve(1 << 19);
  for (tally.end = tally.start = Stopwatch::now(); tally.end - tally.start < length;
       ++tally.calls) {
    const Stopwatch::time_point before = tally.end;
    tally.admitted += subject(1);
    tally.end = Stopwatch::now();
    tally.latencies.push_back(nanoseconds(tally.end - before));
  }
  return tally;
}

/// Every thread runs for the same time, not the same number of calls: a starved thread would
/// otherwise finish alone, and look fast.
template <class Work>
std::vector<Tally> on_threads(unsigned threads, Work work) {
  std::vector<Tally> tallies(threads);
  std::atomic<unsigned> ready{0};
  const auto run = [&](unsigned index) {
    for (++ready; ready < threads;) {
    }
    tallies[index] = work();
  };
  {
    std::vector<std::jthread> others;
    for (unsigned index = 1; index < threads; ++index) {
      others.emplace_back(run, index);
    }
    run(0);
  }
  return tallies;
}

Tally combined(const std::vector<Tally>& tallies) {
  Tally all{.start = tallies[0].start, .end = tallies[0].end, .latencies = {}};
  for (const Tally& tally : tallies) {
    all.calls += tally.calls;
    all.admitted += tally.admitted;
    all.start = std::min(all.start, tally.start);
    all.end = std::max(all.end, tally.end);
    all.latencies.insert(all.latencies.end(), tally.latencies.begin(), tally.latencies.end());
  }
  return all;
}

double quantile(std::vector<double>& values, double fraction) {
  const auto rank = static_cast<std::ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), values.begin() + rank, values.end());
  return *(values.begin() + rank);
}

void measure(benchmark::State& state, const Subject& subject, bool admits, unsigned threads) {
  const auto verify = [&](const Tally& tally) {
    const std::int64_t wrong = admits ? tally.calls - tally.admitted : tally.admitted;
    state.counters["wrong"].value += static_cast<double>(wrong);
  };
  for ([[maybe_unused]] const auto iteration : state) {
    subject(batch);  // into the caches
    const std::vector<Tally> tallies = on_threads(
        threads, [&] { return count_calls(subject, threads == 1 ? solo_run : crowd_run); });
    const Tally all = combined(tallies);
    const auto calls = static_cast<double>(all.calls);
    const double each = nanoseconds(all.end - all.start) / calls;
    state.SetIterationTime(each / 1e9);
    state.counters["ns"] = each;
    verify(all);
    if (threads == 1) continue;

    const Tally& slowest = *std::ranges::min_element(tallies, {}, &Tally::calls);
    state.counters["share"] = static_cast<double>(slowest.calls) / calls;
    Tally timed = combined(on_threads(threads, [&] { return time_each_call(subject, solo_run); }));
    state.counters["p99"] = quantile(timed.latencies, 0.99);
    state.counters["p99.9"] = quantile(timed.latencies, 0.999);
    verify(timed);
  }
}

}  // namespace

void register_case(const Case& timed) {
  const auto subject = std::make_shared<Subject>();  // made by the first run that needs it
  const unsigned cores = timed.is_thread_safe ? std::thread::hardware_concurrency() : 1;
  for (unsigned threads = 1;; threads = std::min(2 * threads, cores)) {
    const std::string name =
        timed.verdict + "/" + timed.name + "/threads:" + std::to_string(threads);
    benchmark::RegisterBenchmark(name.c_str(),
                                 [=](benchmark::State& state) {
                                   if (!*subject) *subject = timed.make();
                                   measure(state, *subject, timed.verdict == "admit", threads);
                                 })
        ->Iterations(1)
        ->UseManualTime();
    if (threads >= cores) return;
  }
}

}  // namespace sluice::bench
