#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <vector>

#include "support/keyed_fixture.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class KeyedOperations : public KeyedFixture {};
INSTANTIATE_TEST_SUITE_P(, KeyedOperations, ::testing::ValuesIn(every_keyed_type()),
                         KeyedFixture::name);

TEST_P(KeyedOperations, AFullTableRefusesThemAllForANewKey) {
  const auto limiter = make(per(10, 1s), {.max_keys = 1});
  ASSERT_TRUE(limiter->allow(1));
  Permit<> permit = limiter->try_reserve(2, 3);
  EXPECT_EQ(permit.decision().reason, Reason::table_full);
  EXPECT_FALSE(permit.is_open());
  EXPECT_FALSE(limiter->charge(2, 3));
  EXPECT_FALSE(limiter->block_for(2, 1s));
  EXPECT_EQ(limiter->try_acquire_up_to(2, 3), 0);
  EXPECT_EQ(usage_of(*limiter), (Usage{{1, 1}}));
}

TEST_P(KeyedOperations, AWholeRefundMakesRoomAtOnce) {
  const auto limiter = make(per(10, 1s), {.max_keys = 1});
  Permit<> permit = limiter->try_reserve(1, 3);
  ASSERT_FALSE(limiter->allow(2));
  permit.refund();
  EXPECT_TRUE(limiter->allow(2));
}

TEST_P(KeyedOperations, APartialRefundKeepsTheWaitForRoomTrue) {
  const auto limiter = make(per(10, 1s), {.max_keys = 1});
  Permit<> permit = limiter->try_reserve(1, 9);
  ASSERT_FALSE(limiter->allow(2));
  permit.settle(2);
  EXPECT_TRUE(retry_comes_true(*limiter, 2, 1));
}

TEST_P(KeyedOperations, AnUncountedPermitRefundsNothing) {
  const auto limiter = make(per(10, 1s), {.max_keys = 1, .when_full = WhenFull::admit});
  ASSERT_TRUE(limiter->allow(1));
  Permit<> uncounted = limiter->try_reserve(2, 3);
  ASSERT_TRUE(uncounted);
  EXPECT_FALSE(limiter->try_reserve(2, 3).settle(5));
  limiter->reset(1);
  const Permit<> counted = limiter->try_reserve(2, 4);
  uncounted.refund();
  EXPECT_EQ(limiter->used(2), 4);
}

TEST_P(KeyedOperations, ASharedPermitSettlesWithTheOverflowLimit) {
  const auto limiter = make(per(10, 1s), {.max_keys = 1, .when_full = WhenFull::share});
  ASSERT_TRUE(limiter->allow(1));
  Permit<> shared = limiter->try_reserve(2, 8);
  EXPECT_EQ(limiter->remaining(3), 2);
  limiter->reset(1);
  ASSERT_TRUE(limiter->allow_n(2, 9));
  EXPECT_TRUE(shared.settle(3));
  EXPECT_EQ(limiter->used(2), 9);
  EXPECT_TRUE(limiter->charge(4, 2));
  EXPECT_EQ(limiter->try_acquire_up_to(3, 100), 5);
}

TEST_P(KeyedOperations, AnEvictedKeyOwesItsExcessToTheOverflowLimit) {
  const auto limiter = make(per(10, 1s), {.max_keys = 1, .when_full = WhenFull::share});
  Permit<> evicted = limiter->try_reserve(1, 2);
  clock().advance(3s);
  ASSERT_TRUE(limiter->allow(2));
  Permit<> shared = limiter->try_reserve(3, 4);
  EXPECT_TRUE(evicted.settle(5));
  EXPECT_EQ(limiter->remaining(4), 3);
  shared.refund();
  EXPECT_EQ(limiter->remaining(4), 7);
}

TEST_P(KeyedOperations, AnEvictedKeyCannotSettleHigherInAFullTable) {
  const auto limiter = make(per(10, 1s), {.max_keys = 1});
  Permit<> evicted = limiter->try_reserve(1, 2);
  clock().advance(3s);
  ASSERT_TRUE(limiter->allow(2));
  EXPECT_FALSE(evicted.settle(5));
  EXPECT_EQ(usage_of(*limiter), (Usage{{2, 1}}));
}

TEST_P(KeyedOperations, APermitFromBeforeEvictionOrClearRefundsNothing) {
  const auto limiter = make(per(10, 1s));
  Permit<> evicted = limiter->try_reserve(1, 2);
  clock().advance(3s);
  limiter->shrink_to_fit();
  ASSERT_EQ(limiter->size(), 0U);
  Permit<> cleared = limiter->try_reserve(1, 3);
  evicted.refund();
  EXPECT_EQ(limiter->used(1), 3);
  limiter->clear();
  const Permit<> present = limiter->try_reserve(1, 4);
  cleared.refund();
  EXPECT_EQ(limiter->used(1), 4);
}

TEST_P(KeyedOperations, AnEvictedKeyOwesItsExcessUnderThePermitsOwnRule) {
  const auto limiter = make(per(10, 1s));
  Permit<> permit = limiter->try_reserve(1, 2, per(10, 1h));
  clock().advance(3h);
  limiter->shrink_to_fit();
  EXPECT_TRUE(permit.settle(7));
  clock().advance(1min);
  EXPECT_EQ(limiter->used(1), 5);
}

TEST_P(KeyedOperations, PermitsFollowTheirKeysThroughGrowthShrinkingAndANewRule) {
  const auto limiter = make(per(10, 1s));
  std::vector<Permit<>> permits;
  for (Id key = 0; key < 300; ++key) {
    permits.push_back(limiter->try_reserve(key, 9));
    if (key % 3 == 0) permits.back().refund();
  }
  limiter->shrink_to_fit();
  limiter->reconfigure(per(20, 2s));
  Usage expected;
  for (Id key = 0; key < 300; ++key) {
    const auto actual = static_cast<Cost>(1 + key % 12);
    if (permits[static_cast<std::size_t>(key)].settle(actual)) expected[key] = actual;
  }
  EXPECT_EQ(expected.size(), 200U);
  EXPECT_EQ(usage_of(*limiter), expected);
}

TEST_P(KeyedOperations, ABlockedKeyHoldsItsPlaceUntilTheBlockEnds) {
  const auto limiter = make(per(10, 1s), {.max_keys = 1});
  ASSERT_TRUE(limiter->block_for(1, 1min));
  clock().advance(30s);
  limiter->shrink_to_fit();
  EXPECT_EQ(limiter->peek(1).reason, Reason::blocked);
  EXPECT_EQ(limiter->peek(2).retry_after, 30s);
  EXPECT_TRUE(retry_comes_true(*limiter, 2, 1));
}

TEST_P(KeyedOperations, ABlockThatACallHasSeenEndDoesNotReturnWithTheClock) {
  const auto limiter = make(per(10, 1s));
  ASSERT_TRUE(limiter->block_for(1, 10s));
  clock().set(10s);
  ASSERT_TRUE(limiter->allow(1));
  clock().set(10s - 1ns);
  EXPECT_TRUE(limiter->allow(1));
}

TEST_P(KeyedOperations, ANewRuleSparesAKeyWithItsOwnAndReachesTheOverflowLimit) {
  const auto limiter = make(per(10, 1s), {.max_keys = 1, .when_full = WhenFull::share});
  ASSERT_TRUE(limiter->allow_n(1, 5, per(5, 1h)));
  ASSERT_TRUE(limiter->allow_n(2, 8));
  limiter->reconfigure(per(20, 1s));
  EXPECT_EQ(limiter->remaining(3), 12);
  clock().advance(1min);
  EXPECT_FALSE(limiter->allow(1, per(5, 1h)));
}

TEST_P(KeyedOperations, ANewRuleSparesAnOverflowLimitWithItsOwn) {
  const auto limiter =
      make(per(10, 1s), {.max_keys = 1, .when_full = WhenFull::share, .overflow = per(3, 1s)});
  ASSERT_TRUE(limiter->allow(1));
  limiter->reconfigure(per(20, 1s));
  EXPECT_EQ(limiter->remaining(1), 19);
  EXPECT_EQ(limiter->remaining(2), 3);
}

TEST_P(KeyedOperations, TakingWhatThereIsPutsAKeyBackUnderTheLimitersRule) {
  const auto limiter = make(per(10, 1s));
  ASSERT_TRUE(limiter->allow_n(1, 4, per(5, 1s)));
  EXPECT_EQ(limiter->try_acquire_up_to(1, 100), 6);
}

}  // namespace
}  // namespace sluice::testing
