#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <limits>
#include <type_traits>
#include <utility>

#include <sluice/rate_limiter.hpp>

#include "core/subject.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

static_assert(std::is_nothrow_move_constructible_v<Permit<>> &&
              !std::is_copy_constructible_v<Permit<>>);

class Permits : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, Permits, ::testing::ValuesIn(subjects_where(has_lock)),
                         ::testing::PrintToStringParamName());

TEST_P(Permits, SettlingLowerReturnsTheDifference) {
  const auto limiter = make(10, 1s);
  Permit<> permit = limiter->try_reserve(8);
  EXPECT_EQ(permit.decision().remaining, 2);
  EXPECT_TRUE(permit.settle(3));
  EXPECT_EQ(limiter->remaining(), 7);
}

TEST_P(Permits, SettlingHigherChargesPastTheLimit) {
  const auto limiter = make(10, 1s);
  EXPECT_TRUE(limiter->try_reserve(8).settle(25));
  EXPECT_EQ(limiter->used(), 25);
  EXPECT_FALSE(limiter->allow());
}

TEST_P(Permits, ARefundAfterTheWindowHasTurnedGainsNothing) {
  const auto limiter = make(10, 1s);
  Permit<> permit = limiter->try_reserve(10);
  clock().advance(2s);
  ASSERT_TRUE(limiter->allow_n(10));
  EXPECT_TRUE(permit.refund());
  EXPECT_EQ(limiter->used(), 10);
}

TEST_P(Permits, ASecondRefundCreatesNoQuota) {
  const auto limiter = make(10, 1s);
  ASSERT_TRUE(limiter->allow_n(5));
  Permit<> permit = limiter->try_reserve(4);
  EXPECT_TRUE(permit.refund());
  EXPECT_FALSE(permit.is_open());
  EXPECT_FALSE(permit.refund());
  EXPECT_FALSE(permit.settle(9));
  EXPECT_EQ(limiter->used(), 5);
}

TEST_P(Permits, ARefundAfterResetCreatesNoQuota) {
  const auto limiter = make(10, 1s);
  Permit<> before = limiter->try_reserve(4);
  limiter->reset();
  Permit<> after = limiter->try_reserve(6);
  before.refund();
  EXPECT_EQ(limiter->used(), 6);
  after.refund();
  EXPECT_EQ(limiter->used(), 0);
}

TEST_P(Permits, DroppingOrOverwritingOneKeepsItsCharge) {
  const auto limiter = make(10, 1s);
  EXPECT_TRUE(limiter->try_reserve(1));
  Permit<> kept = limiter->try_reserve(2);
  kept = limiter->try_reserve(4);
  Permit<> moved = std::move(kept);
  EXPECT_TRUE(moved.refund());
  EXPECT_EQ(limiter->used(), 3);
}

TEST_P(Permits, OneThatWasAssignedAwayIsNeitherAdmittedNorOpen) {
  const auto limiter = make(10, 1s);
  std::array<Permit<>, 2> permits{limiter->try_reserve(4), {}};
  permits[1] = std::move(permits[0]);
  EXPECT_TRUE(permits[1]);
  EXPECT_FALSE(permits[0]);
  EXPECT_FALSE(permits[0].is_open());
}

TEST_P(Permits, ADeniedOneSettlesNothing) {
  const auto limiter = make(10, 1s);
  ASSERT_TRUE(limiter->allow_n(8));
  for (const Cost cost : {3, 11, -1}) {
    Permit<> permit = limiter->try_reserve(cost);
    EXPECT_EQ(permit.decision(), limiter->peek(cost));
    EXPECT_FALSE(permit.settle(20));
  }
  EXPECT_EQ(limiter->used(), 8);
}

TEST_P(Permits, ANegativeCostIsRefusedAndLeavesThePermitOpen) {
  const auto limiter = make(10, 1s);
  Permit<> permit = limiter->try_reserve(4);
  EXPECT_FALSE(permit.settle(std::numeric_limits<Cost>::min()));
  EXPECT_EQ(limiter->used(), 4);
  EXPECT_TRUE(permit.settle(1));
  EXPECT_EQ(limiter->used(), 1);
}

TEST_P(Permits, HugeCostsAfterOneNeitherOverflowNorEnlargeItsRefund) {
  const auto limiter = make(10, 1s);
  Permit<> first = limiter->try_reserve(4);
  Permit<> second = limiter->try_reserve(4);
  second.settle(std::numeric_limits<Cost>::max());
  limiter->charge(std::numeric_limits<Cost>::max());
  const Cost before = limiter->used();
  EXPECT_GT(before, Rate::max_limit);
  first.refund();
  EXPECT_EQ(limiter->used(), before - 4);
}

TEST_P(Permits, ARefundAtAnOlderReadingOpensNoWindowInThePast) {
  const auto limiter = make(10, 1s);
  ASSERT_TRUE(limiter->allow());
  clock().set(1min);
  ASSERT_TRUE(limiter->allow());  // A key with nothing left counting would start afresh at 59 s.
  Permit<> permit = limiter->try_reserve(9);
  clock().set(59s);
  permit.refund();
  EXPECT_TRUE(limiter->allow_n(9));
  clock().set(1min);
  EXPECT_EQ(limiter->remaining(), 0);
}

TEST_P(Permits, AnIdleRefundOnAClockFarAheadLetsNoLaterRuleForgetUsage) {
  const auto limiter = make(10, 1s);
  Permit<> permit = limiter->try_reserve(4);
  limiter->reset();
  clock().set(8'760h);
  permit.refund();
  clock().set(0s);
  ASSERT_TRUE(limiter->allow_n(10));
  limiter->reconfigure(per(11, 1s));
  EXPECT_EQ(limiter->used(), 10);
}

TEST_P(Permits, OneOutlastsANewLimitAndWindow) {
  const auto limiter = make(10, 1s);
  ASSERT_TRUE(limiter->allow_n(2));
  Permit<> permit = limiter->try_reserve(6);
  limiter->reconfigure(per(20, 1min));
  ASSERT_TRUE(limiter->allow_n(3));
  permit.settle(1);
  EXPECT_EQ(limiter->used(), 6);
}

class BucketPermits : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, BucketPermits,
                         ::testing::ValuesIn(subjects_where([](const LimiterType& type) {
                           return has_lock(type) && type.kind == Kind::bucket;
                         })),
                         ::testing::PrintToStringParamName());

TEST_P(BucketPermits, ABucketFarFromFullGetsTheWholeDifferenceBack) {
  const auto limiter = make(60'000, 1min);
  ASSERT_TRUE(limiter->allow_n(50'000));
  Permit<> permit = limiter->try_reserve(10'000);
  clock().advance(20s);
  permit.settle(1'000);
  EXPECT_EQ(limiter->remaining(), 29'000);
}

TEST_P(BucketPermits, ABucketThatWasFullSinceGetsNothingBack) {
  const auto limiter = make(10, 10s);
  Permit<> first = limiter->try_reserve(5);
  Permit<> second = limiter->try_reserve(5);
  first.refund();
  clock().advance(5s);
  ASSERT_TRUE(limiter->allow_n(10));
  second.refund();
  EXPECT_EQ(limiter->remaining(), 0);
}

TEST_P(BucketPermits, ANewWindowRoundsTheDebtUp) {
  const auto limiter = make(1, 3us);
  ASSERT_TRUE(limiter->allow());
  clock().advance(1ns);
  limiter->reconfigure(per(1, 1us));
  EXPECT_EQ(limiter->peek(1).retry_after, 1000ns);  // 999.7 ns
}

TEST_P(BucketPermits, ANewWindowRoundsARefundDown) {
  Rule rule{.kind = kind(), .limit = 1, .window = 3us, .burst = 5};
  const auto limiter = make_subject(GetParam(), rule, clock());
  Permit<> permit = limiter->try_reserve(1);
  clock().advance(1ns);
  ASSERT_TRUE(limiter->allow());
  clock().advance(2ns);
  rule.window = 1us;
  limiter->reconfigure(rule);
  permit.refund();
  // 2,998/3,000 of a token is missing, which takes 999.3 ns.
  EXPECT_EQ(limiter->peek(5).retry_after, 1000ns);
}

TEST_P(BucketPermits, AKeyWhoseRuleShrinksWaitsOnlyForItsDebt) {
  const auto limiter = make(100, 1s);
  ASSERT_TRUE(limiter->allow_n(90));
  limiter->reconfigure(per(10, 1s));
  EXPECT_EQ(limiter->peek(1).retry_after, 8100ms);
}

/// Five units that never come back by themselves, written with public names alone.
struct Allowance {
  using State = Cost;

  static Cost capacity() { return 5; }
  static Duration window() { return never; }
  static Cost used(const State& spent, Duration /*now*/) { return spent; }
  static void charge(State& spent, Duration /*now*/, Cost cost) { spent += cost; }

  static Duration wait(const State& spent, Duration /*now*/, Cost cost) {
    return spent + cost <= capacity() ? Duration{} : never;
  }

  static bool try_charge(State& spent, Duration now, Cost cost) {
    if (wait(spent, now, cost) == never) return false;
    spent += cost;
    return true;
  }

  static bool refund(State& spent, Duration /*now*/, const Refund& refund) {
    spent -= refund.cost;
    return true;
  }
};

TEST(UsersPermits, AnAlgorithmWithChargeAndRefundGetsThem) {
  RateLimiter limiter{Allowance{}, ManualClock{}};
  Permit<> permit = limiter.try_reserve(4);
  limiter.charge(3);
  EXPECT_EQ(limiter.used(), 7);
  permit.settle(1);
  EXPECT_EQ(limiter.remaining(), 1);
}

}  // namespace
}  // namespace sluice::testing
