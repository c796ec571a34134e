#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <limits>

#include "support/limiter_fixture.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

constexpr Cost smallest_cost = std::numeric_limits<Cost>::min();
constexpr Cost largest_cost = std::numeric_limits<Cost>::max();

using CommonRule = LimiterFixture;
INSTANTIATE_TEST_SUITE_P(Every, CommonRule, ::testing::ValuesIn(every_limiter_type()),
                         ::testing::PrintToStringParamName());

TEST_P(CommonRule, AFreshLimiterShowsItsRuleAndItsWholeQuota) {
  const auto limiter = make(7, 3s);
  const Decision decision = limiter->peek(1);
  EXPECT_TRUE(decision.allowed);
  EXPECT_EQ(decision.reason, Reason::admitted);
  EXPECT_EQ(decision.limit_index, 0);
  EXPECT_EQ(decision.limit, 7);
  EXPECT_EQ(decision.window, 3s);
  EXPECT_EQ(decision.remaining, 7);
  EXPECT_EQ(decision.retry_after, 0s);
  EXPECT_EQ(decision.reset_after, 0s);
  EXPECT_EQ(limiter->used(), 0);
}

TEST_P(CommonRule, ACostIsAdmittedWholeOrNotAtAll) {
  const auto limiter = make(10, 1s);
  ASSERT_TRUE(limiter->allow_n(7));
  const Decision before = limiter->peek(4);
  EXPECT_EQ(before.reason, Reason::over_limit);
  EXPECT_FALSE(limiter->allow_n(4));
  EXPECT_EQ(limiter->try_acquire(4), before);
  EXPECT_EQ(limiter->used(), 7);
  EXPECT_TRUE(limiter->allow_n(3));
}

TEST_P(CommonRule, NeitherAPeekNorAFreeNorAnInvalidCallOpensAWindow) {
  const auto touched = make(10, 1s);
  const auto untouched = make(10, 1s);
  EXPECT_TRUE(touched->peek(10).allowed);
  EXPECT_TRUE(touched->allow_n(0));
  EXPECT_FALSE(touched->allow_n(11));
  clock().set(450ms);
  EXPECT_EQ(touched->try_acquire(10), untouched->try_acquire(10));
}

TEST_P(CommonRule, CostZeroIsAdmittedEvenWhenNothingRemains) {
  const auto limiter = make(10, 1s);
  ASSERT_TRUE(limiter->allow_n(10));
  for (const Duration time : {1ms, -60'000ms}) {
    clock().set(time);
    const Decision before = limiter->peek(1);
    EXPECT_TRUE(limiter->allow_n(0));
    EXPECT_EQ(limiter->try_acquire(0).reason, Reason::admitted);
    EXPECT_EQ(limiter->peek(1), before);
  }
}

TEST_P(CommonRule, AnInvalidCostIsDeniedForeverAndChangesNothing) {
  const auto limiter = make(100, 1s);
  ASSERT_TRUE(limiter->allow_n(40));
  const Decision before = limiter->peek(1);
  Decision expected = before;
  expected.allowed = false;
  expected.reason = Reason::invalid_cost;
  expected.retry_after = never;
  for (const Cost cost : {Cost{-1}, Cost{-1000}, Cost{101}, smallest_cost, largest_cost}) {
    EXPECT_FALSE(limiter->allow_n(cost)) << cost;
    EXPECT_EQ(limiter->try_acquire(cost), expected) << cost;
    EXPECT_EQ(limiter->peek(cost), expected) << cost;
  }
  EXPECT_EQ(limiter->peek(1), before);
}

TEST_P(CommonRule, AnAdmissionStopsCountingAtAnExactInstant) {
  const auto limiter = make(1, 1s);
  Duration counts_for = 1s;
  if (kind() == Kind::strict_ring) counts_for = 1100ms;
  if (kind() == Kind::weighted) counts_for = 2s;
  ASSERT_TRUE(limiter->allow());
  EXPECT_EQ(admitted_at(counts_for - 1ns, *limiter, 1), 0);
  EXPECT_EQ(admitted_at(counts_for, *limiter, 2), 1);
}

TEST_P(CommonRule, RetryAfterIsTrueToTheNanosecond) {
  const auto limiter = make(7, 999'983ns);
  for (Cost round = 0; round < 30; ++round) {
    ASSERT_TRUE(limiter->allow_n(limiter->remaining()));
    const Cost cost = 1 + round % 7;
    clock().advance(limiter->try_acquire(cost).retry_after - 1ns);
    ASSERT_FALSE(limiter->allow_n(cost)) << "round " << round;
    clock().advance(1ns);
    ASSERT_TRUE(limiter->allow_n(cost)) << "round " << round;
  }
}

TEST_P(CommonRule, AClientThatKeepsRetryingIsAdmittedAsSoonAsOneThatWaits) {
  const auto eager = make(5, 1s);
  const auto patient = make(5, 1s);
  ASSERT_TRUE(eager->allow_n(5));
  const Duration wait = patient->try_acquire(5).reset_after;
  for (Duration time = 0s; time < wait; time += 7ms) {
    clock().set(time);
    ASSERT_FALSE(eager->allow_n(5));
  }
  clock().set(wait);
  EXPECT_TRUE(patient->allow_n(5));
  EXPECT_TRUE(eager->allow_n(5));
}

TEST_P(CommonRule, IdleTimeSavesUpNoMoreThanTheLimit) {
  const auto limiter = make(100, 1s);
  for (const Duration time : {0h, 1h, 1h + 30 * 24h}) {
    EXPECT_EQ(admitted_at(time, *limiter, 5000), 100);
  }
}

// A limiter that stepped through the 10^19 buckets of this idle time would never return.
TEST_P(CommonRule, TheLongestIdleTimeOnTheShortestWindowIsCrossedInOneStep) {
  const auto limiter = make({.limit = 3, .window = 1us, .buckets = 1000});
  EXPECT_EQ(admitted_at(Duration::min(), *limiter, 5), 3);
  EXPECT_EQ(admitted_at(Duration::max(), *limiter, 5), 3);
}

TEST_P(CommonRule, TheEndsOfTheClocksRangeGrantNoExtraQuota) {
  const auto limiter = make({.limit = 3, .window = 1s, .aligned = true});
  ASSERT_EQ(admitted_at(Duration::min(), *limiter, 5), 3);
  const Duration wait = limiter->peek(1).retry_after;
  EXPECT_EQ(admitted_at(Duration::min() + wait - 1ns, *limiter, 5), 0);
  EXPECT_EQ(admitted_at(Duration::min() + wait, *limiter, 1), 1);
  EXPECT_EQ(admitted_at(Duration::max() - 1ns, *limiter, 5), 3);
  EXPECT_EQ(admitted_at(Duration::max(), *limiter, 5), 0);
}

TEST_P(CommonRule, TheLargestLimitIsFullAndNoMoreAfterALongIdleTime) {
  const Cost limit = largest_limit(GetParam());
  const auto limiter = make(limit, 1us);
  for (const Duration time : {0h, 1h, 200 * 365 * 24h}) {
    clock().set(time);
    EXPECT_EQ(limiter->remaining(), limit);
    EXPECT_TRUE(limiter->allow_n(limit));
    EXPECT_FALSE(limiter->allow());
  }
}

TEST_P(CommonRule, AnOlderReadingIsNeverCreditedTwice) {
  const auto limiter = make(10, 1s);
  ASSERT_EQ(admitted_at(0s, *limiter, 20), 10);
  ASSERT_EQ(admitted_at(5s, *limiter, 20), 10);
  for (const Duration older : {4999ms, 4500ms, 4000ms}) {
    EXPECT_EQ(admitted_at(older, *limiter, 20), 0);
    EXPECT_EQ(admitted_at(5s, *limiter, 20), 0);
  }
}

TEST_P(CommonRule, AClockSetBackAgainAndAgainAdmitsNothingExtra) {
  const auto limiter = make(10, 1s);
  int admitted = admitted_at(100s, *limiter, 4);
  for (const Duration time : {70s, 40s, 10s}) {
    admitted += admitted_at(time, *limiter, 20);
  }
  EXPECT_EQ(admitted, 10);
}

TEST_P(CommonRule, WaitingOutRetryAfterSucceedsOnAClockThatWasSetBack) {
  const auto limiter = make(10, 1s);
  ASSERT_EQ(admitted_at(100s, *limiter, 10), 10);
  clock().set(40s);
  clock().advance(limiter->try_acquire(1).retry_after - 1ns);
  EXPECT_FALSE(limiter->allow());
  clock().advance(1ns);
  EXPECT_TRUE(limiter->allow());
}

TEST_P(CommonRule, AStepBackOverTheClocksWholeRangeIsFollowed) {
  const auto limiter = make(10, 1s);
  ASSERT_EQ(admitted_at(Duration::max(), *limiter, 20), 10);
  clock().set(Duration::min());
  const Decision denial = limiter->try_acquire(1);
  EXPECT_EQ(denial.reason, Reason::over_limit);
  EXPECT_EQ(denial.remaining, 0);
  EXPECT_LE(denial.retry_after, 1100ms);
  EXPECT_LE(denial.reset_after, 2s);
}

TEST_P(CommonRule, OnceNothingCountsItBehavesAsAFreshOne) {
  const auto veteran = make(10, 1s);
  clock().set(123ms);
  clock().advance(veteran->try_acquire(10).reset_after + 17ms);
  const auto fresh = make(10, 1s);
  for (int call = 0; call < 40; ++call) {
    ASSERT_EQ(veteran->try_acquire(3), fresh->try_acquire(3)) << "call " << call;
    clock().advance(130ms);
  }
}

TEST_P(CommonRule, ResetForgetsBothTheUsageAndItsTime) {
  const auto veteran = make(10, 1s);
  for (int call = 0; call < 10; ++call) {
    ASSERT_EQ(admitted_at(1h + call * 90ms, *veteran, 1), 1);
  }
  veteran->reset();
  EXPECT_EQ(veteran->used(), 0);
  clock().set(1h - 2s);
  const auto fresh = make(10, 1s);
  for (int call = 0; call < 40; ++call) {
    ASSERT_EQ(veteran->try_acquire(3), fresh->try_acquire(3)) << "call " << call;
    clock().advance(130ms);
  }
}

// Enough is admitted to carry any 32-bit running total past its end several times.
TEST_P(CommonRule, TheCountStaysExactOverBillionsOfAdmittedUnits) {
  const Cost limit = std::min(largest_limit(GetParam()), Cost{1} << 30);
  const auto limiter = make(limit, 1s);
  for (Cost total = 0; total < Cost{1} << 34; total += limit - 1) {
    ASSERT_TRUE(limiter->allow_n(limit - 1)) << "after " << total;
    ASSERT_EQ(limiter->remaining(), 1) << "after " << total;
    clock().advance(2s);
  }
}

}  // namespace
}  // namespace sluice::testing
