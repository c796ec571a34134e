// A call stalls just after it has read the clock. Meanwhile the clock is set back, and another call
// follows that step. The clock itself makes the other call, so the order is certain.

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <utility>

#include <sluice/sluice.hpp>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

struct StallingClock {
  static auto now() {
    const std::chrono::sys_time<Duration> reading{time};
    if (meanwhile) std::exchange(meanwhile, nullptr)();
    return reading;
  }

  static inline Duration time{};
  static inline std::function<void()> meanwhile;
};

/// Notes when the other call would have had to wait for the stalled one.
struct NotingLock {
  void lock() { was_contended = std::exchange(is_held, true) || was_contended; }
  void unlock() { is_held = false; }

  bool is_held = false;
  static inline bool was_contended = false;
};

TEST(AStalledCall, DropsNoKeyOfAShardThatHasMovedBack) {
  int rounds = 0;
  for (int newcomer = 1; newcomer <= 40; ++newcomer) {
    StallingClock::time = 100h;
    NotingLock::was_contended = false;
    KeyedLimiter<int, SlidingWindow, StallingClock, NotingLock> limiter{Rate{10, 1min},
                                                                        {.max_keys = 1}};
    ASSERT_TRUE(limiter.allow_n(0, 10));
    StallingClock::meanwhile = [&] {
      StallingClock::time -= 1h;
      EXPECT_EQ(limiter.used(0), 10);
    };
    static_cast<void>(limiter.allow(newcomer));
    if (NotingLock::was_contended) continue;
    ++rounds;
    ASSERT_FALSE(limiter.allow(0)) << newcomer;
  }
  EXPECT_GT(rounds, 0);
}

TEST(AStalledCall, OpensNoWindowAheadOnAtomic) {
  StallingClock::time = 100h + 10s;
  RateLimiter<FixedWindow, StallingClock, Atomic> limiter{
      FixedWindow{Rate{10, 1min}, {.alignment = Alignment::clock}}};
  ASSERT_TRUE(limiter.allow_n(10));
  StallingClock::meanwhile = [&] {
    StallingClock::time -= 1h;
    EXPECT_FALSE(limiter.allow());
  };
  EXPECT_FALSE(limiter.allow());
  StallingClock::time += 50s;
  EXPECT_TRUE(limiter.allow_n(10));
}

}  // namespace
}  // namespace sluice::testing
