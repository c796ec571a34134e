#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <concepts>
#include <string>
#include <thread>
#include <vector>

#include <sluice/sluice.hpp>

#include "algorithm/calendar/fixture.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

constexpr CalendarWindow three_a_month{3, Period::month};
constexpr FixedWindow two_a_second{Rate{2, 1s}};

static_assert(AnyAlgorithm::names.size() == 7);
static_assert(AnyAlgorithm{three_a_month}.name() == "calendar_window");
static_assert(std::same_as<decltype(RateLimiter{three_a_month})::Clock, SystemClock>);
static_assert(std::same_as<detail::DefaultClock<AllOf<FixedWindow, CalendarWindow>>, SystemClock>);
static_assert(std::same_as<detail::DefaultClock<Plan>, SteadyClock>);

class CalendarInMemory : public ::testing::Test {
 public:
  CalendarInMemory() { clock.set(utc(2027y / 2 / 27)); }

  ManualClock clock;
  PlansInMemory plans{Plan{three_a_month, two_a_second}, clock};
};

TEST_F(CalendarInMemory, ADecisionHasTheTrueWaitAndWindowOfTheLimitThatBinds) {
  EXPECT_EQ(plans.peek("new", Costs<2>{1, 0}).window, 28 * 24h);
  ASSERT_TRUE(plans.allow_n("a", 2));
  EXPECT_EQ(plans.try_acquire("a"), (Decision{false, Reason::over_limit, 1, 2, 1s, 0, 1s, 48h}));
  clock.advance(1h);
  ASSERT_TRUE(plans.allow("a"));
  EXPECT_EQ(plans.try_acquire("a"),
            (Decision{false, Reason::over_limit, 0, 3, 28 * 24h, 0, 47h, 47h}));
  EXPECT_TRUE(plans.allow("b"));
  clock.advance(47h - 1ns);
  EXPECT_FALSE(plans.allow("a"));
  clock.advance(1ns);
  EXPECT_EQ(plans.used("a"), 0);
  EXPECT_EQ(plans.try_acquire("a", Costs<2>{1, 0}).window, 31 * 24h);
}

TEST_F(CalendarInMemory, APermitGivesBackOnlyWithinItsPeriod) {
  plans.try_reserve("a", 2).settle(1);
  auto late = plans.try_reserve("a", 1);
  clock.advance(1h);
  EXPECT_EQ(plans.peek("a").remaining, 1);
  clock.set(utc(2027y / 3 / 1));
  ASSERT_TRUE(plans.allow_n("a", 2));
  late.settle(0);
  clock.advance(1h);
  EXPECT_EQ(plans.peek("a").remaining, 1);
}

TEST_F(CalendarInMemory, UsageCarriesOverToAnotherZoneAndFromAnotherAlgorithm) {
  plans.reconfigure(Plan{RingWindow{Rate{2, 24h}}, two_a_second});
  ASSERT_TRUE(plans.allow_n("a", 2));
  clock.advance(1h);
  plans.reconfigure(Plan{CalendarWindow{2, Period::day}, two_a_second});
  EXPECT_EQ(plans.try_acquire("a").retry_after, 23h);
  const Plan own{in_zone("America/Los_Angeles", 2, Period::day), two_a_second};
  EXPECT_EQ(plans.try_acquire("a", 1, own).retry_after, 7h);
}

TEST_F(CalendarInMemory, AClockThatIsSetBackTakesTheUsageIntoItsOwnMonth) {
  clock.set(utc(2027y / 3 / 1));
  plans.charge("a", Costs<2>{3, 0});
  clock.set(utc(2027y / 2 / 28));
  EXPECT_EQ(plans.try_acquire("a").retry_after, 24h);
}

TEST_F(CalendarInMemory, AThrottleWaitsUntilTheFirst) {
  plans.charge("a", Costs<2>{3, 0});
  Throttle throttle{plans};
  std::thread waiter{[&] { EXPECT_TRUE(throttle.acquire("a")); }};
  clock.wait_for_sleepers(1);
  clock.advance(48h);
  waiter.join();
  EXPECT_EQ(plans.peek("a", Costs<2>{3, 0}).retry_after, 31 * 24h);
}

TEST_F(CalendarInMemory, AKnownPeriodNeedsNoZoneEvenForANewKey) {
  static const CountingZone zone{date::locate_zone("Asia/Tokyo")};
  plans.reconfigure(Plan{CalendarWindow{1, Period::day, {.zone = &zone}}, two_a_second});
  ASSERT_TRUE(plans.allow("first"));
  const int look_ups = zone.look_ups;
  for (int key = 0; key < 100; ++key) {
    clock.advance(1min);
    EXPECT_TRUE(plans.try_acquire(std::to_string(key)));
    EXPECT_FALSE(plans.try_acquire("first"));
  }
  EXPECT_EQ(zone.look_ups, look_ups);
  clock.advance(24h);
  EXPECT_TRUE(plans.allow("first"));
  EXPECT_GT(zone.look_ups, look_ups);
}

TEST_F(CalendarInMemory, ThreadsWithoutALockGetExactlyEachDaysQuota) {
  RateLimiter<CalendarWindow, ManualClock, Atomic> limiter{
      in_zone("Europe/Berlin", 500, Period::day), clock};
  for (int day = 0; day < 3; ++day, clock.advance(24h)) {
    std::atomic<int> admitted{0};
    std::vector<std::thread> threads(4);
    for (std::thread& thread : threads) {
      thread = std::thread{[&] {
        while (limiter.allow())
          ++admitted;
      }};
    }
    for (std::thread& thread : threads) {
      thread.join();
    }
    EXPECT_EQ(admitted, 500);
  }
}

TEST(CalendarRule, WithNoClockNamedTheDayEndsAtRealMidnight) {
  RateLimiter limiter{CalendarWindow{1, Period::day}};
  const Duration before = SystemClock::now().time_since_epoch();
  const Duration wait = limiter.try_acquire().reset_after;
  const Duration after = SystemClock::now().time_since_epoch();
  EXPECT_LE((after + wait) % 24h, after - before);
}

TEST(CalendarRule, AMonotonicClockIsRefused) {
  EXPECT_TRUE(is_refused([] { return RateLimiter<AnyAlgorithm>{three_a_month}; },
                         {"calendar", "SystemClock"}));
  const auto steady = [] { return std::chrono::steady_clock::now(); };
  EXPECT_TRUE(is_refused([&] { return RateLimiter{three_a_month, steady}; }, {"SystemClock"}));
}

TEST(CalendarRule, BadArgumentsAreRefused) {
  EXPECT_TRUE(is_refused([] { return CalendarWindow{0, Period::day}; }, {"the limit is 0"}));
  EXPECT_TRUE(is_refused([] { return CalendarWindow{1, Period{3}}; }, {"period"}));
  EXPECT_TRUE(is_refused(
      [] {
        return AnyAlgorithm{"calendar_window", Rate{1, 24h}};
      },
      {"not one of"}));
}

}  // namespace
}  // namespace sluice::testing
