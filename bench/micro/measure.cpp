#include "measure.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <benchmark/benchmark.h>

#include "timing.hpp"

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;

// Alone, runs are short so that some are undisturbed. Together they are long enough to overlap.
constexpr auto solo_run = 2ms;
constexpr auto crowd_run = 8ms;
// With more threads than cores, long enough that each has several of the scheduler's time slices.
constexpr auto oversubscribed_run = 100ms;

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
  const bool is_oversubscribed = threads > std::thread::hardware_concurrency();
  const auto length = threads == 1 ? solo_run : is_oversubscribed ? oversubscribed_run : crowd_run;
  for ([[maybe_unused]] const auto iteration : state) {
    subject(batch);  // into the caches
    const std::vector<Tally> tallies =
        on_threads(threads, [&] { return count_calls(subject, length); });
    const Tally all = combined(tallies);
    const auto calls = static_cast<double>(all.calls);
    const double each = nanoseconds(all.end - all.start) / calls;
    state.SetIterationTime(each / 1e9);
    state.counters["ns"] = each;
    verify(all);
    if (threads == 1) continue;

    const Tally& slowest = *std::ranges::min_element(tallies, {}, &Tally::calls);
    state.counters["share"] = static_cast<double>(slowest.calls) / calls;
    Tally timed =
        combined(on_threads(threads, [&] { return time_each_call(subject, length / 4); }));
    state.counters["p99"] = quantile(timed.latencies, 0.99);
    state.counters["p99.9"] = quantile(timed.latencies, 0.999);
    verify(timed);
  }
}

}  // namespace

void register_case(const Case& timed) {
  const auto subject = std::make_shared<Subject>();  // made by the first run that needs it
  const unsigned cores = timed.is_thread_safe ? std::thread::hardware_concurrency() : 1;
  std::vector<unsigned> thread_counts{1};
  while (thread_counts.back() < cores) {
    thread_counts.push_back(std::min(2 * thread_counts.back(), cores));
  }
  if (timed.is_crowded_too) thread_counts.push_back(4 * cores);
  for (const unsigned threads : thread_counts) {
    const std::string name =
        timed.verdict + "/" + timed.name + "/threads:" + std::to_string(threads);
    benchmark::RegisterBenchmark(name.c_str(),
                                 [=](benchmark::State& state) {
                                   if (!*subject) *subject = timed.make();
                                   measure(state, *subject, timed.verdict.starts_with("admit"),
                                           threads);
                                 })
        ->Iterations(1)
        ->UseManualTime();
  }
}

}  // namespace sluice::bench
