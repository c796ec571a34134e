#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include <sluice/sluice.hpp>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// A clock that fails the test if it is read.
struct UnreadClock {
  using time_point = std::chrono::sys_time<Duration>;

  static time_point now() {
    ADD_FAILURE() << "the clock was read";
    return {};
  }
};

template <class Lock>
void expect_decisions_at_own_times() {
  RateLimiter<SlidingLog, UnreadClock, Lock> limiter{Rate{3, 1s}};
  constexpr std::chrono::sys_seconds start{100s};
  EXPECT_TRUE(limiter.allow_at(start));
  EXPECT_TRUE(limiter.allow_n_at(2, start + 500ms));
  EXPECT_FALSE(limiter.allow_at(start + 1s - 1ns));
  EXPECT_FALSE(limiter.allow_at(start - 1h));
  EXPECT_FALSE(limiter.allow_n_at(2, start + 1s));
  EXPECT_TRUE(limiter.allow_at(start + 1s));
  EXPECT_TRUE(limiter.allow_n_at(0, start + 1s));
  EXPECT_FALSE(limiter.allow_n_at(-1, start + 1h));
}

TEST(OwnTime, IsUsedInPlaceOfTheClockOnEveryLock) {
  expect_decisions_at_own_times<NoLock>();
  expect_decisions_at_own_times<Mutex>();
  expect_decisions_at_own_times<Atomic>();
}

TEST(OwnTime, AlsoDecidesWhichKeysOfAFullTableHaveExpired) {
  KeyedLimiter<int, FixedWindow, UnreadClock> limiter{
      Rate{1, 1s}, {.max_keys = 50, .when_full = WhenFull::deny}};
  for (int key = 0; key < 300; ++key) {
    const std::chrono::sys_seconds time{key / 60 * 1s};
    ASSERT_EQ(limiter.allow_at(key, time), key % 60 < 50) << key;
    ASSERT_FALSE(limiter.allow_n_at(key, 1, time, Rate{1, 1s})) << key;
  }
}

TEST(OwnTime, MovesNoUsageBackAndIsNotTakenForAClockThatWasAhead) {
  ManualClock clock;
  KeyedLimiter<int, SlidingWindow, ManualClock> keyed{Rate{1, 1s}, clock};
  RateLimiter single{Rate{1, 1s}, clock};
  const ForKey key{keyed, 1};
  const auto check = [&](auto& limiter) {
    ASSERT_TRUE(limiter.allow_at(clock.now() + 1h));
    EXPECT_FALSE(limiter.allow_at(clock.now() + 1min));
    EXPECT_FALSE(limiter.allow_at(clock.now() + 2min));
    EXPECT_EQ(limiter.peek().retry_after, 1h + 1s);
  };
  check(single);
  check(key);
}

}  // namespace
}  // namespace sluice::testing
