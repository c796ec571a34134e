#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <utility>

#include <sluice/algorithm/fixed_window.hpp>
#include <sluice/keyed/detail/key_shard.hpp>

#include "support/keyed_fixture.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

using Eviction = KeyedFixture;
INSTANTIATE_TEST_SUITE_P(Every, Eviction, ::testing::ValuesIn(every_keyed_type()),
                         KeyedFixture::name);

TEST_P(Eviction, OnlyAnAdmittedCostCreatesAnEntry) {
  const auto limiter = make(per(3, 1s));
  for (const OwnRule& rule : {OwnRule{}, OwnRule{per(2, 1h)}}) {
    EXPECT_TRUE(limiter->peek(1, 1, rule));
    EXPECT_TRUE(limiter->allow_n(2, 0, rule));
    EXPECT_TRUE(limiter->try_acquire(3, 0, rule));
    for (const Cost cost : {-1, 4}) {
      EXPECT_FALSE(limiter->allow_n(4, cost, rule));
      EXPECT_EQ(limiter->try_acquire(5, cost, rule).reason, Reason::invalid_cost);
    }
  }
  EXPECT_EQ(limiter->remaining(6), 3);
  EXPECT_EQ(limiter->used(7), 0);
  limiter->reset(8);
  EXPECT_EQ(limiter->size(), 0U);
  EXPECT_TRUE(limiter->allow(9));
  EXPECT_EQ(limiter->size(), 1U);
}

TEST_P(Eviction, CallsOnOneKeyReclaimAllOthersALittleAtATime) {
  constexpr Id keys = 3000;
  const auto limiter = make(per(3, 1s));
  for (int round = 0; round < 2; ++round) {
    ASSERT_EQ(admit_each(*limiter, 0, keys), keys);
    clock().advance(3s);
    ASSERT_TRUE(limiter->allow_n(0, 3));
    for (Id call = 0; call < 2 * keys && limiter->size() > 1; ++call) {
      const std::size_t before = limiter->size();
      ASSERT_FALSE(limiter->allow(0));
      ASSERT_LT(before - limiter->size(), keys / 10);
    }
    EXPECT_EQ(limiter->size(), 1U);
    clock().advance(3s);
  }
}

TEST_P(Eviction, AStreamOfShortLivedKeysNeverPilesUp) {
  const auto limiter = make(per(1, 100ms));
  for (Id key = 0; key < 5000; ++key) {  // at most 200 are live
    clock().advance(1ms);
    ASSERT_TRUE(limiter->allow(key));
    ASSERT_LT(limiter->size(), 1000U);
  }
}

TEST_P(Eviction, AKeyIsKeptToItsLastNanosecond) {
  const auto limiter = make(per(3, 1s));
  clock().advance(limiter->try_acquire(1).reset_after - 1ns);
  limiter->shrink_to_fit();
  EXPECT_EQ(usage_of(*limiter), (Usage{{1, 1}}));
  clock().advance(1ns);
  EXPECT_EQ(usage_of(*limiter), Usage{});
  limiter->shrink_to_fit();
  EXPECT_EQ(limiter->size(), 0U);
}

TEST_P(Eviction, ResetForgivesOneKeyAndFreesItsPlace) {
  const auto limiter = make(per(3, 1s), {.max_keys = 2});
  ASSERT_EQ(admit_each(*limiter, 0, 3, 3), 2U);
  limiter->reset(0);
  EXPECT_EQ(limiter->size(), 1U);
  EXPECT_EQ(limiter->remaining(0), 3);
  EXPECT_TRUE(limiter->allow(2));
  EXPECT_EQ(usage_of(*limiter), (Usage{{1, 3}, {2, 1}}));
}

TEST_P(Eviction, ClearForgivesEveryKeyAndFreesTheMemory) {
  const auto limiter = make(per(3, 1s), {.max_keys = 500});
  const std::size_t when_new = limiter->state_bytes();
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(limiter->allow(1000, per(1, 1h)));
    ASSERT_EQ(admit_each(*limiter, 0, 600, 3), 499U);
    limiter->clear();
    EXPECT_EQ(limiter->size(), 0U);
    EXPECT_EQ(limiter->state_bytes(), when_new);
  }
}

TEST_P(Eviction, AClearedLimiterIsLikeANewOneEvenOnAnEarlierClock) {
  const auto limiter = make(per(3, 1s));
  ASSERT_TRUE(limiter->allow(1));
  clock().set(1h);
  limiter->shrink_to_fit();
  clock().set(0s);
  limiter->clear();
  EXPECT_EQ(limiter->try_acquire(1), make(per(3, 1s))->try_acquire(1));
}

TEST_P(Eviction, MemoryGrowsWithUseAndShrinkToFitGivesItBack) {
  const auto limiter = make(per(3, 1s));
  const std::size_t when_new = limiter->state_bytes();
  EXPECT_LT(when_new, 64U * 1024);
  ASSERT_EQ(admit_each(*limiter, 0, 2000), 2000U);
  const std::size_t spike = limiter->state_bytes() - when_new;
  EXPECT_GT(spike, 2000 * sizeof(Id));

  clock().advance(3s);
  ASSERT_TRUE(limiter->allow_n(1, 2));
  ASSERT_TRUE(limiter->allow_n(2, 5, per(5, 1h)));
  limiter->shrink_to_fit();
  EXPECT_EQ(limiter->size(), 2U);
  EXPECT_EQ(usage_of(*limiter), (Usage{{1, 2}, {2, 5}}));
  EXPECT_LT(limiter->state_bytes() - when_new, spike / 20);
}

TEST_P(Eviction, AVisitorMayCallTheLimiter) {
  const auto limiter = make(per(3, 1s));
  ASSERT_EQ(admit_each(*limiter, 0, 200, 2), 200U);
  limiter->for_each([&](Id key, Cost used) {
    EXPECT_EQ(limiter->used(key), used);
    if (key != 7) limiter->reset(key);
  });
  EXPECT_EQ(usage_of(*limiter), (Usage{{7, 2}}));
}

TEST(Flood, KeysSeenOnceStayWithinMaxKeysAndForgiveNobody) {
  constexpr Id flood = SLUICE_FLOOD_KEYS;
  constexpr Id max_keys = flood / 50;
  const Rule rule{.kind = Kind::bucket, .limit = 1, .window = 1s};
  const Rule abusers_rule{.kind = Kind::bucket, .limit = 1, .window = 24h};
  ManualClock clock;
  const auto limiter = make_keyed({rule.kind, LockKind::mutex}, rule, {max_keys}, clock);
  const std::size_t when_new = limiter->state_bytes();
  ASSERT_TRUE(limiter->allow(flood, abusers_rule));
  for (Id first = 0; first < flood; first += 5 * max_keys) {
    ASSERT_EQ(admit_each(*limiter, first, first + 5 * max_keys), max_keys - 1);
    ASSERT_EQ(limiter->size(), max_keys);
    ASSERT_LT(limiter->state_bytes() - when_new, 256 * max_keys);
    clock.advance(1s);
  }
  EXPECT_EQ(limiter->try_acquire(flood, 1, abusers_rule).reason, Reason::over_limit);
}

/// A shard with one key, which is live for the first second.
class ShardSweep : public ::testing::Test {
 protected:
  ShardSweep() {
    FixedWindow::State state{.count = 1};
    detail::KeyMarks marks;
    shard.reserve_one(0s);
    shard.insert(1, Id{1}, {state, marks}, 0s);
  }

  detail::KeyShard<Id, FixedWindow> shard{FixedWindow{Rate{1, 1s}}, 0s, 1};
};

TEST_F(ShardSweep, IsSkippedUntilTheNanosecondAtWhichAKeyExpires) {
  ASSERT_TRUE(shard.may_have_expired_keys(0s));
  shard.sweep(0, 0s);
  EXPECT_FALSE(shard.may_have_expired_keys(1s - 1ns));
  EXPECT_TRUE(shard.may_have_expired_keys(1s));
}

TEST_F(ShardSweep, ThatAResizeInterruptedDoesNotPutOffTheNext) {
  FixedWindow::State later{.start = 1h, .count = 1};
  detail::KeyMarks marks;
  const auto add_last = [&](Id key) {
    shard.reserve_one(0s);
    shard.insert(0xffff'ffff, Id{key}, {later, marks}, 0s);
  };
  for (Id key = 2; shard.table().group_count() < 2 || shard.table().has_room(); ++key) {
    add_last(key);
  }
  shard.sweep(0, 0s);
  shard.reserve_one(0s);
  shard.sweep(shard.table().group_count() - 1, 0s);
  EXPECT_TRUE(shard.may_have_expired_keys(0s));
}

}  // namespace
}  // namespace sluice::testing
