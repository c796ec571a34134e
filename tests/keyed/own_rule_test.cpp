#include <gtest/gtest.h>

#include <chrono>

#include "support/keyed_fixture.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

using CallsOwnRule = KeyedFixture;
INSTANTIATE_TEST_SUITE_P(Every, CallsOwnRule, ::testing::ValuesIn(every_keyed_type()),
                         KeyedFixture::name);

TEST_P(CallsOwnRule, UsageCarriesOverToASmallerOrALargerLimit) {
  const auto limiter = make(per(10, 1s));
  ASSERT_EQ(admit_each(*limiter, 0, 2, 8), 2U);
  const Decision smaller = limiter->try_acquire(0, 1, per(5, 1s));
  EXPECT_EQ(smaller.reason, Reason::over_limit);
  EXPECT_EQ(smaller.limit, 5);
  EXPECT_EQ(smaller.remaining, 0);
  EXPECT_EQ(limiter->peek(1, 1, per(20, 1s)).remaining, 12);
  EXPECT_FALSE(limiter->allow_n(1, 13, per(20, 1s)));
  EXPECT_TRUE(limiter->allow_n(1, 12, per(20, 1s)));
  EXPECT_EQ(usage_of(*limiter), (Usage{{0, 8}, {1, 20}}));
}

TEST_P(CallsOwnRule, ACallWithoutOneIsBackUnderTheLimiters) {
  const auto limiter = make(per(10, 1s));
  ASSERT_TRUE(limiter->allow_n(1, 8, per(100, 1h)));
  EXPECT_EQ(limiter->remaining(1), 2);
  const Decision decision = limiter->try_acquire(1, 2);
  EXPECT_TRUE(decision);
  EXPECT_EQ(decision.limit, 10);
  EXPECT_EQ(decision.window, 1s);
  EXPECT_TRUE(retry_comes_true(*limiter, 1, 10));
  EXPECT_LE(now(), 2s);
}

TEST_P(CallsOwnRule, TheSameRuleAgainAndAgainRefillsNothing) {
  const auto limiter = make(per(1000, 1ms));
  const auto alone = make_limiter({kind()}, per(7, 1s), clock());
  for (int call = 0; call < 1000; ++call) {
    ASSERT_EQ(limiter->try_acquire(1, 1, per(7, 1s)), alone->try_acquire(1)) << call;
    clock().advance(3ms);
  }
}

TEST_P(CallsOwnRule, SwitchingBetweenRulesRefillsNothing) {
  const auto limiter = make(per(10, 1s));
  int admitted = 0;
  for (int round = 0; round < 50; ++round) {
    for (const OwnRule& rule : {OwnRule{}, OwnRule{per(20, 1min)}, OwnRule{per(5, 7ms)}}) {
      if (limiter->allow(1, rule)) ++admitted;
    }
  }
  EXPECT_EQ(admitted, 20);
}

TEST_P(CallsOwnRule, AKeyUnderALongRuleOutlivesEverySweep) {
  const auto limiter = make(per(3, 1s), {.max_keys = 20});
  ASSERT_TRUE(limiter->allow(0, per(1, 24h)));
  for (Id round = 1; round < 20; ++round) {
    clock().advance(1min);
    ASSERT_EQ(admit_each(*limiter, 100 * round, 100 * round + 50), 19U);
    if (round % 4 == 0) limiter->shrink_to_fit();
  }
  EXPECT_TRUE(retry_comes_true(*limiter, 0, 1, per(1, 24h)));
  EXPECT_GE(now(), 24h);
}

TEST_P(CallsOwnRule, LookingUnderAnotherRuleOrAnInvalidCostLeavesTheKeyAlone) {
  const auto limiter = make(per(3, 1s));
  ASSERT_TRUE(limiter->allow_n(1, 5, per(5, 1h)));
  const Duration wait = limiter->peek(1, 1, per(5, 1h)).retry_after;
  EXPECT_FALSE(limiter->peek(1));
  EXPECT_EQ(limiter->used(1), 5);
  EXPECT_EQ(limiter->remaining(1), 0);
  EXPECT_TRUE(limiter->try_acquire(1, 0));
  EXPECT_FALSE(limiter->allow_n(1, 4));
  EXPECT_EQ(limiter->try_acquire(1, 4).reason, Reason::invalid_cost);
  clock().advance(1min);
  EXPECT_EQ(limiter->peek(1, 1, per(5, 1h)).retry_after, wait - 1min);
}

TEST_P(CallsOwnRule, RetryAfterIsTrueUnderTheNewRule) {
  for (const Rule& rule : {per(5, 1s), per(8, 1h), per(3, 70ms), per(8, 1001ms)}) {
    const auto limiter = make(per(10, 1s));
    ASSERT_TRUE(limiter->allow_n(1, 5));
    clock().advance(130ms);
    ASSERT_TRUE(limiter->allow_n(1, 5));
    EXPECT_TRUE(retry_comes_true(*limiter, 1, 2, rule)) << rule;
  }
}

TEST_P(CallsOwnRule, ALongerRuleDoesNotReviveWhatHasExpired) {
  const auto limiter = make(per(3, 1s));
  clock().advance(limiter->try_acquire(1, 3).reset_after);
  EXPECT_EQ(limiter->try_acquire(1, 3, per(3, 1h)), limiter->try_acquire(2, 3, per(3, 1h)));
}

TEST_P(CallsOwnRule, RetryingUnderTwoRulesByTurnsDoesNotKeepUsageAliveForEver) {
  for (const int first_call : {0, 1}) {
    clock().set(0s);
    const auto limiter = make(per(10, 1s));
    ASSERT_TRUE(limiter->allow_n(1, 10));
    int call = first_call;
    while (!limiter->allow_n(1, 10, per(10, call++ % 2 == 0 ? 1300ms : 1s))) {
      ASSERT_LT(now(), 2 * 1300ms);  // the longest that either rule counts anything
      clock().advance(5ms);
    }
  }
}

TEST_P(CallsOwnRule, AChangeOfRuleAtAnOlderReadingCreditsNoTimeTwice) {
  const auto limiter = make(per(10, 1s));
  clock().set(1min);
  ASSERT_TRUE(limiter->allow_n(1, 10));
  int admitted = 0;
  for (Duration time = 59s; time <= 1min; time += 200ms) {
    clock().set(time);
    while (limiter->allow(1, per(100, 1s)))
      ++admitted;
  }
  EXPECT_EQ(admitted, 90);
}

TEST_P(CallsOwnRule, OneThatEqualledTheLimitersOutlastsReconfigure) {
  const auto limiter = make(per(10, 1h));
  ASSERT_TRUE(limiter->allow_n(1, 10, per(10, 1h)));
  ASSERT_TRUE(limiter->allow_n(2, 10));
  ASSERT_TRUE(limiter->allow_n(3, 10, per(10, 2h)));
  limiter->reconfigure(per(10, 2h));  // now the third key's rule equals the limiter's
  ASSERT_FALSE(limiter->allow(3, per(10, 2h)));
  limiter->reconfigure(per(10, 1s));
  clock().advance(3s);
  EXPECT_FALSE(limiter->allow(1, per(10, 1h)));
  EXPECT_TRUE(limiter->allow_n(2, 10));
  EXPECT_FALSE(limiter->allow(3, per(10, 2h)));
}

TEST_P(CallsOwnRule, AKeyThatStopsBringingOneFollowsReconfigureAgain) {
  const auto limiter = make(per(10, 1h));
  ASSERT_TRUE(limiter->allow_n(1, 9, per(10, 1h)));
  ASSERT_TRUE(limiter->allow(1));
  limiter->reconfigure(per(10, 1s));
  clock().advance(3s);
  EXPECT_EQ(usage_of(*limiter), Usage{});
}

TEST(BucketsOwnRule, ASlowerRateMeansSecondsOfWaitingAndNotHours) {
  ManualClock clock;
  clock.set(1000h);
  const Rule fast{.kind = Kind::bucket, .limit = 100, .window = 1s};
  const Rule slow{.kind = Kind::bucket, .limit = 10, .window = 1s};
  const auto limiter = make_keyed({Kind::bucket, LockKind::mutex}, fast, {}, clock);
  ASSERT_TRUE(limiter->allow_n(1, 90));
  EXPECT_EQ(limiter->try_acquire(1, 1, slow).retry_after, 8100ms);
}

}  // namespace
}  // namespace sluice::testing
