#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "../support/pin_to_core.hpp"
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

/// Which thread of `on_threads` this is.
inline thread_local unsigned thread_number = 0;

/// Every thread runs for the same time, not the same number of calls: a starved thread would
/// otherwise finish alone, and look fast.
template <class Work>
std::vector<Tally> on_threads(unsigned threads, Work work) {
  std::vector<Tally> tallies(threads);
  std::atomic<unsigned> ready{0};
  const auto run = [&](unsigned index) {
    thread_number = index;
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
