#pragma once

#include <atomic>
#include <chrono>
#include <optional>

#include <sluice/base/saturate.hpp>
#include <sluice/clock/detail/runtime_clock.hpp>
#include <sluice/redis/detail/script_request.hpp>
#include <sluice/redis/script_runner.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Tells when two limiters share a prefix by mistake.
///
/// A key under another rule is no sign of that by itself: an earlier release, this limiter before
/// `reconfigure`, or a call with a rule of its own may have left it. It is one if the key was
/// written during this limiter's life, while the limiter knew of one rule only.
///
/// All atomics are relaxed: an old value can only add or drop a report.
class ClashDetector {
 public:
  /// The user's clock may not be ready yet, so with one the limiter's life starts at its first
  /// call.
  explicit ClashDetector(const TimeFunction& given)
      : clock_{given}, one_rule_since_{given ? unknown : read_clock(clock_)} {}

  /// The time to pass to `check`. It is from before the round trip, so that no write seems later
  /// than it was.
  [[nodiscard]] Duration start_call() {
    const Duration now = read_clock(clock_);
    if (one_rule_since_.load(std::memory_order_relaxed) == unknown) raise_to(now);
    return now;
  }

  void note_own_rule() noexcept { raise_to(never); }

  /// Other processes get some time to follow.
  void note_reconfigure() { raise_to(saturating_add(read_clock(clock_), std::chrono::minutes{1})); }

  [[nodiscard]] std::optional<RedisError> check(const Clash& clash, Duration started_at) const {
    if (clash.kind == Clash::Kind::other_algorithm) {
      return RedisError{RedisError::Kind::clash,
                        "a key holds the state of another algorithm, so this one counts beside it. "
                        "Give each limit a prefix of its own"};
    }
    if (clash.kind == Clash::Kind::other_rule &&
        saturating_subtract(started_at, clash.age) >
            one_rule_since_.load(std::memory_order_relaxed)) {
      return RedisError{RedisError::Kind::clash,
                        "another limiter uses the same key under another rule, so the looser rule "
                        "holds for both. Give each limit a prefix of its own"};
    }
    return std::nullopt;
  }

 private:
  static constexpr Duration unknown = Duration::min();

  void raise_to(Duration time) noexcept {
    Duration since = one_rule_since_.load(std::memory_order_relaxed);
    while (since < time &&
           !one_rule_since_.compare_exchange_weak(since, time, std::memory_order_relaxed)) {
    }
  }

  RuntimeClock clock_;
  std::atomic<Duration> one_rule_since_;
};

}  // namespace sluice::detail
