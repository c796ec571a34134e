#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace sluice::testing {

/// Client processes that call `RedisLimiter`s, with the default options, until this is destroyed.
/// They check every call as they go, and what they find fails the running test.
class Fleet {
 public:
  explicit Fleet(const std::vector<std::string>& urls);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  ~Fleet();

  /// Has all the clients compete for a fresh key now, and expects exactly its limit to be admitted.
  /// Then they check what their unanswered calls have charged.
  void expect_limit_to_hold();

  struct Board;

 private:
  Board* board_;
  std::vector<pid_t> processes_;
};

}  // namespace sluice::testing
