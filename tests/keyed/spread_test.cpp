#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "support/keyed_fixture.hpp"
#include "support/traffic.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class Spread : public KeyedFixture {
 protected:
  /// Key 0 holds the only place for `taken_for`.
  std::unique_ptr<KeyedHandle> make_full(const Rule& rule, Duration taken_for = 24h) {
    auto limiter = make(rule, {.max_keys = 1, .when_full = WhenFull::spread});
    EXPECT_TRUE(limiter->block_for(0, taken_for));
    return limiter;
  }
};
INSTANTIATE_TEST_SUITE_P(Every, Spread, ::testing::ValuesIn(every_keyed_type()),
                         KeyedFixture::name);

TEST_P(Spread, AKeyAloneOnItsCountIsJudgedAsWithAPlaceButForTheReason) {
  const Rule rule = per(12, 1s);
  const auto full = make_full(rule);
  const auto roomy = make(rule);
  Traffic traffic{rule, 1};
  for (int step = 0; step < 500; ++step) {
    const Cost cost = 1 + traffic.below(6);
    Permit<> shared = full->try_reserve(1, cost);
    Permit<> placed = roomy->try_reserve(1, cost);
    Decision expected = placed.decision();
    expected.reason = Reason::table_full;
    ASSERT_EQ(shared.decision(), expected) << step;
    const Cost actual = traffic.below(cost + 2);
    ASSERT_EQ(shared.settle(actual), placed.settle(actual));
    ASSERT_EQ(full->used(1), roomy->used(1)) << step;
    clock().advance(traffic.step_forward(expected.retry_after) / 4);
  }
  EXPECT_EQ(full->size(), 1U);
}

TEST_P(Spread, AKeyThatGetsAPlaceStartsFromItsSharedCount) {
  const auto limiter = make_full(per(10, 1h), 1s);
  Permit<> permit = limiter->try_reserve(1, 7);
  clock().advance(1s);
  EXPECT_EQ(limiter->try_acquire(1, 4).reason, Reason::table_full);
  const Decision placed = limiter->try_acquire(1, 2);
  EXPECT_EQ(placed.reason, Reason::admitted);
  EXPECT_EQ(placed.remaining, 1);
  EXPECT_TRUE(permit.settle(8));
  EXPECT_EQ(usage_of(*limiter), (Usage{{1, 10}}));
}

TEST_P(Spread, ADenialsWaitComesTrueThoughAPlaceIsFreeSooner) {
  const auto limiter = make_full(per(10, 1h), 1s);
  ASSERT_TRUE(limiter->allow_n(1, 10));
  EXPECT_TRUE(retry_comes_true(*limiter, 1, 3));
}

TEST_P(Spread, AShortWindowOfOtherKeysWipesOutNothing) {
  const auto limiter = make_full(per(100, 1s));
  ASSERT_TRUE(limiter->allow_n(1, 5, per(5, 1h)));
  EXPECT_EQ(admit_each(*limiter, 2, 300), 298U);
  clock().advance(5s);
  EXPECT_EQ(admit_each(*limiter, 2, 300), 298U);
  EXPECT_FALSE(limiter->allow(1, per(5, 1h)));
}

TEST_P(Spread, WithTooManyRulesInUseANewOneIsDenied) {
  const auto limiter = make_full(per(100, 1s));
  for (Cost limit = 1; limit <= 32; ++limit) {
    ASSERT_TRUE(limiter->allow(1, per(limit, 1s)));
  }
  EXPECT_FALSE(limiter->allow(1, per(33, 1s)));
  clock().advance(3s);
  EXPECT_TRUE(limiter->allow(1, per(33, 1s)));
}

TEST_P(Spread, SharedUsageCarriesOverToANewRuleAndClearForgivesIt) {
  const auto limiter = make_full(per(10, 1s));
  ASSERT_TRUE(limiter->allow_n(1, 8));
  limiter->reconfigure(per(9, 1h));
  clock().advance(5s);
  EXPECT_EQ(limiter->try_acquire_up_to(1, 9), 1);
  limiter->clear();
  EXPECT_EQ(limiter->used(1), 0);
}

TEST_P(Spread, SharedUsageCarriesOverToARuleThatCallsHaveBrought) {
  const auto limiter = make_full(per(10, 1h));
  ASSERT_TRUE(limiter->allow(1, per(11, 1h)));
  ASSERT_TRUE(limiter->allow_n(1, 10));
  limiter->reconfigure(per(11, 1h));
  EXPECT_FALSE(limiter->allow(1));
}

TEST_P(Spread, AnOwnRuleThatEqualledTheLimitersKeepsItsUsage) {
  const auto limiter = make_full(per(10, 1h));
  ASSERT_EQ(admit_each(*limiter, 2, 3), 1U);
  ASSERT_TRUE(limiter->allow_n(1, 9, per(10, 1h)));
  limiter->reconfigure(per(11, 1h));
  EXPECT_FALSE(limiter->allow_n(1, 2, per(10, 1h)));
  EXPECT_FALSE(limiter->allow_n(2, 11));
}

TEST_P(Spread, ManyShortBlocksEachFindAPlace) {
  const auto limiter = make(per(10, 1h), {.max_keys = 2000, .when_full = WhenFull::spread});
  ASSERT_EQ(admit_each(*limiter, 0, 2000), 2000U);
  for (Id key = 2000; key < 3000; ++key) {
    clock().advance(1ms);
    ASSERT_TRUE(limiter->block_for(key, 30s)) << key;
  }
}

TEST_P(Spread, ABlockTakesThePlaceOfAKeyThatKeepsItsUsage) {
  const auto limiter = make(per(10, 1h), {.max_keys = 2, .when_full = WhenFull::spread});
  ASSERT_EQ(admit_each(*limiter, 0, 2, 4), 2U);
  ASSERT_TRUE(limiter->allow_n(2, 3, per(3, 2h)));
  EXPECT_TRUE(limiter->block_for(2, 1s));
  EXPECT_TRUE(limiter->block_for(3, 1s));
  EXPECT_FALSE(limiter->block_for(4, 1s)) << "every place holds a block";
  EXPECT_EQ(limiter->try_acquire(3).reason, Reason::blocked);
  EXPECT_GE(limiter->used(0), 4);
  EXPECT_GE(limiter->used(1), 4);
  EXPECT_TRUE(limiter->allow(5));
  clock().advance(1s);
  EXPECT_FALSE(limiter->allow(2, per(3, 2h)));
}

TEST_P(Spread, TheCountsTakeNoMoreThanTheTableAndGoAfterTheFlood) {
  const auto limiter = make(per(100, 1min), {.max_keys = 4000, .when_full = WhenFull::spread});
  const std::size_t empty = limiter->state_bytes();
  for (Id key = 0; key < 4000; ++key) {
    ASSERT_TRUE(limiter->allow_n(key, 100));
  }
  const std::size_t table = limiter->state_bytes();
  for (Id key = 4000; key < 150'000; ++key) {
    clock().advance(10us);
    static_cast<void>(limiter->allow(key));
  }
  EXPECT_GT(limiter->state_bytes(), table);
  EXPECT_LE(limiter->state_bytes(), 2 * table + 4000);
  clock().advance(3min);
  limiter->shrink_to_fit();
  EXPECT_LT(limiter->state_bytes(), empty + 4000);
}

// Rules differ between keys, and keys lose and gain places all the time.
TEST(SpreadSlidingWindow, NoKeyEverExceedsItsLimit) {
  const std::vector<Rule> rules{{.kind = Kind::window, .limit = 6, .window = 1s},
                                {.kind = Kind::window, .limit = 30, .window = 3s}};
  for (const std::size_t max_keys : {1U, 5U, 40U}) {
    ManualClock clock;
    const auto limiter = make_keyed({Kind::window, LockKind::mutex}, rules[0],
                                    {.max_keys = max_keys, .when_full = WhenFull::spread}, clock);
    Traffic traffic{rules[0], max_keys};
    std::vector<std::deque<Duration>> admitted(3 * max_keys + 2);
    int shared = 0;
    int placed = 0;
    for (int step = 0; step < 30'000; ++step) {
      clock.advance(Duration{traffic.below(step % 300 == 0 ? 2'000'000'000 : 4'000'000)});
      const Duration now = clock.now().time_since_epoch();
      const auto key = static_cast<std::size_t>(traffic.below(std::ssize(admitted)));
      const Rule& rule = rules[key % 2];
      if (step % 97 == 0) limiter->block_for(key, 20ms);
      Permit<> permit = limiter->try_reserve(key, 2, key % 2 == 0 ? OwnRule{} : rule);
      if (!permit) continue;
      ++(permit.decision().reason == Reason::table_full ? shared : placed);
      const Cost actual = traffic.below(3);
      permit.settle(actual);
      std::deque<Duration>& times = admitted[key];
      std::erase_if(times, [&](Duration time) { return time + rule.window <= now; });
      ASSERT_LE(std::ssize(times) + 2, rule.limit) << "key " << key << ", step " << step;
      times.insert(times.end(), static_cast<std::size_t>(actual), now);
    }
    EXPECT_GT(shared, 500);
    EXPECT_GT(placed, 50);
  }
}

}  // namespace
}  // namespace sluice::testing
