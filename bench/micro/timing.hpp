#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

#include "subject.hpp"

namespace sluice::bench {

using Stopwatch = std::chrono::steady_clock;

inline constexpr std::int64_t batch = 2048;

inline double nanoseconds(Stopwatch::duration time) {
  return std::chrono::duration<double, std::nano>{time}.count();
}

struct Tally {
  std::int64_t calls = 0;
  std::int64_t admitted = 0;
  Stopwatch::time_point start;
  Stopwatch::time_point end;
  std::vector<double> latencies;
};

inline Tally count_calls(const Subject& subject, Stopwatch::duration length) {
  Tally tally;
  tally.start = Stopwatch::now();
  do {
    tally.admitted += subject(batch);
    tally.calls += batch;
    tally.end = Stopwatch::now();
  } while (tally.end - tally.start < length);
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

inline Tally combined(const std::vector<Tally>& tallies) {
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

}  // namespace sluice::bench
