#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#if defined(__linux__)
#include <sched.h>
#endif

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

/// Deals the threads out over the cores. A scheduler may else leave two short-lived ones on one
/// core, where they never meet.
inline void pin_to_core([[maybe_unused]] unsigned index) {
#if defined(__linux__)
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  unsigned to_skip = index % static_cast<unsigned>(CPU_COUNT(&cores));
  std::size_t core = 0;
  while (!CPU_ISSET(core, &cores) || to_skip-- > 0) {
    ++core;
  }
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
#endif
}

/// Every thread runs for the same time, not the same number of calls: a starved thread would
/// otherwise finish alone, and look fast.
template <class Work>
std::vector<Tally> on_threads(unsigned threads, Work work) {
  std::vector<Tally> tallies(threads);
  std::atomic<unsigned> ready{0};
  const auto run = [&](unsigned index) {
    if (threads > 1) pin_to_core(index);
    for (++ready; ready < threads;) {
      if (threads > std::thread::hardware_concurrency()) std::this_thread::yield();
    }
    tallies[index] = work();
  };
  {
    std::vector<std::jthread> others;
    for (unsigned index = 0; index < threads && threads > 1; ++index) {
      others.emplace_back(run, index);
    }
    if (threads == 1) run(0);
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
