#include <gtest/gtest.h>

#include <chrono>

#include "support/keyed_fixture.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class ClockStep : public KeyedFixture {
 protected:
  static constexpr Id busy_keys = 200;

  /// For a minute the clock is `error` ahead, while keys are charged, refunded, blocked, moved to
  /// another rule and dropped. Nothing counts against any of them by the time it is corrected.
  void run_ahead_and_back(KeyedHandle& limiter, Duration error) {
    clock().advance(error);
    for (Id key = 0; key < busy_keys; ++key) {
      ASSERT_TRUE(limiter.allow(key));
      ASSERT_TRUE(limiter.try_reserve(key, 2).refund());
      ASSERT_TRUE(limiter.allow(key, per(20, 5s)));
      ASSERT_TRUE(limiter.block_for(key, 1s));
    }
    clock().advance(1min);
    limiter.shrink_to_fit();
    clock().advance(-error);
  }
};
INSTANTIATE_TEST_SUITE_P(Every, ClockStep, ::testing::ValuesIn(every_keyed_type()),
                         KeyedFixture::name);

TEST_P(ClockStep, NewKeysNeverNoticeThatTheClockWasAhead) {
  for (const Duration error : {Duration{24h * 365}, Duration{1h}}) {
    const auto limiter = make(per(10, 10s), {.max_keys = busy_keys});
    run_ahead_and_back(*limiter, error);
    for (Id minute = 0; minute < 30; ++minute) {
      ASSERT_EQ(admit_each(*limiter, 0, 50), 50U) << minute;
      ASSERT_EQ(admit_each(*limiter, 1000 + 50 * minute, 1050 + 50 * minute), 50U) << minute;
      clock().advance(1min);
    }
  }
}

TEST_P(ClockStep, NewKeysAreNotMovedToTheOldTimeByANewRuleOrARefund) {
  const auto limiter = make(per(10, 10s));
  run_ahead_and_back(*limiter, 24h);
  ASSERT_TRUE(limiter->allow_n(1, 5));
  ASSERT_TRUE(limiter->try_reserve(1, 5).settle(3));
  limiter->reconfigure(per(8, 10s));
  EXPECT_EQ(limiter->used(1), 8);
  EXPECT_LE(limiter->try_acquire(1, 8, per(8, 5s)).retry_after, 10s);
}

TEST_P(ClockStep, KeysFromAheadGiveUpTheirPlacesWhenTheyWouldHave) {
  const auto limiter = make(per(10, 10s), {.max_keys = 4});
  clock().set(365 * 24h);
  ASSERT_EQ(admit_each(*limiter, 0, 4, 10), 4U);
  const Decision denial = limiter->try_acquire(9);
  clock().set(0s);
  EXPECT_EQ(limiter->try_acquire(9), denial);
  EXPECT_TRUE(retry_comes_true(*limiter, 9, 1));
}

TEST_P(ClockStep, ASharedCountFromAheadWaitsNoLongerThanItWouldHave) {
  const auto limiter = make(per(10, 10s), {.max_keys = 1, .when_full = WhenFull::spread});
  clock().set(365 * 24h);
  ASSERT_TRUE(limiter->block_for(0, never));
  ASSERT_TRUE(limiter->allow_n(1, 10));
  const Decision denial = limiter->try_acquire(1);
  clock().set(0s);
  EXPECT_EQ(limiter->try_acquire(1), denial);
  EXPECT_EQ(limiter->peek(0).retry_after, never);
  EXPECT_TRUE(retry_comes_true(*limiter, 1, 1));
}

TEST_P(ClockStep, ABlockFromBeforeTheClockWentAheadStaysWhereItIs) {
  const auto limiter = make(per(10, 10s), {.keep_idle = 400 * 24h});
  ASSERT_TRUE(limiter->block_for(0, 1h));
  clock().set(365 * 24h);
  admit_each(*limiter, 1, 1000);
  clock().set(1min);
  EXPECT_EQ(limiter->peek(0).retry_after, 59min);
}

TEST_P(ClockStep, AFasterRuleAfterAStepBackRefillsNoMoreThanTheTimeThatPasses) {
  for (const Duration step : {Duration{1ms}, Duration{3s}, Duration{1h}}) {
    clock().set(2h);
    const auto stepped = make(per(10, 10s));
    ASSERT_TRUE(stepped->allow_n(1, 6));
    clock().advance(-step);
    stepped->reconfigure(per(100, 10s));
    EXPECT_GE(stepped->used(1), 6);
    clock().advance(200ms);  // in which a bucket refills 2
    EXPECT_GE(stepped->used(1), 4);
  }
}

TEST_P(ClockStep, AKeyWhoseOnlyChargeWasRefundedIsJudgedAtTheReading) {
  const auto limiter = make(per(10, 10s));
  clock().set(1h);
  Permit<> permit = limiter->try_reserve(1, 10);
  clock().set(0s);
  ASSERT_TRUE(permit.refund());
  EXPECT_EQ(limiter->try_acquire(1), limiter->try_acquire(2));
}

TEST_P(ClockStep, AnIdleLimitThatGotANewRuleWhileTheClockWasAheadIsJudgedAtTheReading) {
  const auto idle = make_limiter({kind(), LockKind::mutex}, per(10, 10s), clock());
  clock().set(1h);
  idle->reconfigure(per(20, 10s));
  clock().set(0s);
  EXPECT_EQ(idle->try_acquire(20), make(per(20, 10s))->try_acquire(1, 20));
}

}  // namespace
}  // namespace sluice::testing
