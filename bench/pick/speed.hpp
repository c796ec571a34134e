#pragma once

#include <string_view>
#include <vector>

#include "pick/rule.hpp"

namespace sluice::pick {

/// Nanoseconds for one allow(), on one thread, reading SteadyClock.
struct Speed {
  double admit_ns = 0;
  double deny_ns = 0;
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

}  // namespace sluice::pick
