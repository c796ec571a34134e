#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace sluice::bench {

/// Makes the timed call `times` times, and returns how many of them admitted.
using Subject = std::function<std::int64_t(std::int64_t times)>;

/// One row of the report: a call, on a limiter that is set up to give only one verdict.
struct Case {
  std::string verdict;  ///< "admit", "deny", or "deny_late": long after the last admission.
  std::string name;
  std::function<Subject()> make;
  bool is_thread_safe = true;
  /// Also run it with four threads for each core.
  bool is_crowded_too = false;
};

using Cases = std::vector<Case>;

/// The loop is compiled with the call, so only a batch pays for the indirection.
template <class Target, class Call>
Subject subject_of(std::shared_ptr<Target> target, Call call) {
  return [target = std::move(target), call](std::int64_t times) {
    Target& callee = *target;
    std::int64_t admitted = 0;
    for (; times > 0; --times) {
      admitted += call(callee) ? 1 : 0;
    }
    return admitted;
  };
}

/// The floors, and folly where it is installed.
void add_peers(Cases& cases);
void add_limiters(Cases& cases);

}  // namespace sluice::bench
