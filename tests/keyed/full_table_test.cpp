#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <limits>

#include "support/keyed_fixture.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

using FullTable = KeyedFixture;
INSTANTIATE_TEST_SUITE_P(Every, FullTable, ::testing::ValuesIn(every_keyed_type()),
                         KeyedFixture::name);

TEST_P(FullTable, ANewKeyIsDeniedUntilTheFirstKeyExpires) {
  const auto limiter = make(per(3, 1s), {.max_keys = 2});
  const Duration first_expiry = limiter->try_acquire(1).reset_after;
  clock().set(200ms);
  ASSERT_TRUE(limiter->allow(2));
  const Decision denial{.reason = Reason::table_full,
                        .limit = 3,
                        .window = 1s,
                        .retry_after = first_expiry - 200ms,
                        .reset_after = first_expiry - 200ms};
  EXPECT_EQ(limiter->peek(3), denial);
  EXPECT_EQ(limiter->try_acquire(3), denial);
  EXPECT_TRUE(retry_comes_true(*limiter, 3, 1));
  EXPECT_EQ(usage_of(*limiter), (Usage{{2, 1}, {3, 1}}));
}

TEST_P(FullTable, AKeyOverItsLimitStaysDenied) {
  for (const WhenFull when_full : {WhenFull::deny, WhenFull::admit, WhenFull::share}) {
    const auto limiter = make(per(3, 1s), {.max_keys = 20, .when_full = when_full});
    ASSERT_TRUE(limiter->allow_n(0, 3));
    const Decision denial = limiter->try_acquire(0);
    EXPECT_EQ(denial.reason, Reason::over_limit);
    admit_each(*limiter, 1, 500);
    EXPECT_EQ(limiter->size(), 20U);
    EXPECT_EQ(limiter->try_acquire(0), denial);
    EXPECT_TRUE(limiter->allow_n(1, 2));
  }
}

TEST_P(FullTable, ACostOfZeroOrAnInvalidOneIsAnsweredAsEver) {
  for (const WhenFull when_full : {WhenFull::deny, WhenFull::admit, WhenFull::share}) {
    const auto limiter = make(per(3, 1s), {.max_keys = 1, .when_full = when_full});
    ASSERT_TRUE(limiter->allow(1));
    EXPECT_EQ(limiter->try_acquire(2, 0).reason, Reason::admitted);
    for (const Cost cost : {-1, 4}) {
      EXPECT_FALSE(limiter->allow_n(2, cost));
      EXPECT_EQ(limiter->try_acquire(2, cost).reason, Reason::invalid_cost);
      EXPECT_EQ(limiter->peek(2, cost).retry_after, never);
    }
  }
}

TEST_P(FullTable, RemainingIsTheLargestCostThatANewKeyWouldBeAdmitted) {
  const auto denying = make(per(3, 1s), {.max_keys = 1});
  ASSERT_EQ(admit_each(*denying, 0, 2), 1U);
  EXPECT_EQ(denying->remaining(9), 0);
  const auto sharing = make(per(3, 1s), {.max_keys = 1, .when_full = WhenFull::share});
  ASSERT_EQ(admit_each(*sharing, 0, 3), 3U);
  EXPECT_EQ(sharing->remaining(9), 1);
}

TEST_P(FullTable, AdmitLetsNewKeysThroughUncountedUntilThereIsRoom) {
  const auto limiter = make(per(3, 1s), {.max_keys = 1, .when_full = WhenFull::admit});
  ASSERT_TRUE(limiter->allow(1));
  const Decision uncounted{
      .allowed = true, .reason = Reason::table_full, .limit = 3, .window = 1s, .remaining = 3};
  EXPECT_TRUE(limiter->allow_n(2, 3));
  EXPECT_EQ(limiter->peek(2, 3), uncounted);
  EXPECT_EQ(limiter->try_acquire(2, 3), uncounted);
  EXPECT_EQ(usage_of(*limiter), (Usage{{1, 1}}));
  clock().advance(3s);
  EXPECT_EQ(limiter->try_acquire(2, 3).reason, Reason::admitted);
  EXPECT_FALSE(limiter->allow(2));
}

TEST_P(FullTable, ShareGivesAllNewKeysTheQuotaOfOne) {
  const auto limiter = make(per(3, 1s), {.max_keys = 2, .when_full = WhenFull::share});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(admit_each(*limiter, 0, 50), 2U + 3U);
    EXPECT_EQ(usage_of(*limiter), (Usage{{0, 1}, {1, 1}}));
    limiter->clear();
  }
}

TEST_P(FullTable, ShareDecidesByTheOverflowRule) {
  const auto limiter = make(per(9, 1h), {1, WhenFull::share, per(5, 1s)});
  const auto overflow = make_limiter({kind()}, per(5, 1s), clock());
  const auto of_full_table = [](Decision decision) {
    decision.reason = Reason::table_full;
    return decision;
  };
  ASSERT_TRUE(limiter->allow(0));
  for (Id key = 1; key < 6; ++key) {
    EXPECT_EQ(limiter->peek(key, 2), of_full_table(overflow->peek(2)));
    EXPECT_EQ(limiter->try_acquire(key, 2), of_full_table(overflow->try_acquire(2)));
  }
  EXPECT_TRUE(retry_comes_true(*limiter, 6, 2));
  EXPECT_LT(now(), 2s);
}

TEST_P(FullTable, ShareWaitsForAPlaceIfThatComesBeforeOverflowQuota) {
  const auto limiter = make(per(3, 1s), {1, WhenFull::share, per(1, 1h)});
  ASSERT_EQ(admit_each(*limiter, 0, 2), 2U);
  EXPECT_TRUE(retry_comes_true(*limiter, 2, 1));
  EXPECT_TRUE(retry_comes_true(*limiter, 3, 2));  // more than the overflow rule ever admits
  EXPECT_LT(now(), 5s);
}

TEST_P(FullTable, TheWaitForAPlaceIsTrueOnAClockThatWasSetBack) {
  const auto limiter = make(per(3, 1s), {.max_keys = 40});
  ASSERT_EQ(admit_each(*limiter, 0, 40), 40U);
  clock().set(1min);
  ASSERT_EQ(admit_each(*limiter, 40, 90), 40U);
  clock().set(0s);
  EXPECT_TRUE(retry_comes_true(*limiter, 100, 1));
}

TEST_P(FullTable, KeysThatOutliveTheClockLeaveNoHopeOfAPlace) {
  clock().set(Duration::max() - 1s);
  const auto limiter = make(per(1, 24h), {.max_keys = 1});
  ASSERT_TRUE(limiter->allow(1));
  const Decision denial = limiter->try_acquire(2);
  EXPECT_EQ(denial.reason, Reason::table_full);
  EXPECT_EQ(denial.retry_after, never);
}

TEST_P(FullTable, TheLargestMaxKeysReservesNoMemoryForThem) {
  const auto limiter = make(per(3, 1s), {.max_keys = std::numeric_limits<std::size_t>::max()});
  EXPECT_EQ(admit_each(*limiter, 0, 100), 100U);
  EXPECT_LT(limiter->state_bytes(), 1U << 20);
}

TEST_P(FullTable, OptionsThatMakeNoSenseAreRefused) {
  EXPECT_TRUE(is_refused([&] { return make(per(3, 1s), {.max_keys = 0}); }, {"max_keys is 0"}));
  const TableOptions unused_overflow{.overflow = per(1, 1s)};
  EXPECT_TRUE(is_refused([&] { return make(per(3, 1s), unused_overflow); }, {"WhenFull::share"}));
}

}  // namespace
}  // namespace sluice::testing
