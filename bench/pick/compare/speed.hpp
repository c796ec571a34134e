#pragma once

#include <string_view>
#include <vector>

#include "pick/compare/rule.hpp"

namespace sluice::pick {

/// Nanoseconds for one allow(), on one thread, reading SteadyClock.
struct Speed {
  double admit_ns = 0;
  double deny_ns = 0;
  /// How much slower than its best run the median one was, for the less steady of the two.
  double noise_ns = 0;
};

struct SpeedCase {
  std::string_view algorithm;
  LockKind lock;
};

struct SpeedResults {
  std::vector<Speed> speeds;  ///< in the order of the cases
  int runs = 0;               ///< of each case; its figure is the best of them
};

inline constexpr int calls_per_run = 2000;

/// Times the cases in turn, in short runs, until the budget is spent, so that a busy moment of the
/// machine favours none. Each is timed at least once.
[[nodiscard]] SpeedResults measure_speeds(const std::vector<SpeedCase>& cases, std::int64_t buckets,
                                          Duration budget);

/// Millions of allow() calls a second, from all the threads that share one limiter.
struct Throughput {
  unsigned threads = 0;
  double admitting = 0;
  double denying = 0;
};

/// For each case, its throughput on each number of threads. All take turns until the budget is
/// spent, and each keeps its median: the best run would be one whose threads did not overlap.
[[nodiscard]] std::vector<std::vector<Throughput>> measure_throughputs(
    const std::vector<SpeedCase>& cases, const std::vector<unsigned>& thread_counts,
    std::int64_t buckets, Duration budget);

}  // namespace sluice::pick
