#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <new>
#include <utility>
#include <vector>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/clock/manual_clock.hpp>
#include <sluice/keyed_limiter.hpp>
#include <sluice/rate_limiter.hpp>

#include "support/algorithm_of.hpp"
#include "support/model.hpp"
#include "support/printers.hpp"
#include "support/traffic.hpp"
#include "support/watched_heap.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

using TwoLimits = AllOf<AnyAlgorithm, AnyAlgorithm>;

class SeveralLimits : public ::testing::Test {
 protected:
  ManualClock clock;
  RateLimiter<TwoLimits, ManualClock> limiter{
      TwoLimits{SlidingLog{Rate{3, 1s}}, TokenBucket{Rate{600, 1min}}}, clock};
};

TEST_F(SeveralLimits, ADenialByTheSecondLeavesTheFirstUncharged) {
  ASSERT_TRUE(limiter.allow_n({1, 550}));
  const Decision denial = limiter.try_acquire({1, 100});
  EXPECT_EQ(denial.limit_index, 1);
  EXPECT_EQ(denial.retry_after, 5s);
  EXPECT_EQ(limiter.peek_each()[0].remaining, 2);
}

TEST_F(SeveralLimits, TheDecisionNamesTheLongestWait) {
  ASSERT_TRUE(limiter.allow_n({3, 600}));
  EXPECT_EQ(limiter.peek({1, 9}).limit_index, 0);
  EXPECT_EQ(limiter.peek({1, 11}).limit_index, 1);
}

TEST_F(SeveralLimits, OneCostIsChargedToEach) {
  Permit<> permit = limiter.try_reserve(2);
  EXPECT_EQ(limiter.remaining(), 1);
  permit.settle(1);
  EXPECT_EQ(limiter.try_acquire_up_to(100), 2);
  EXPECT_EQ(limiter.peek_each()[1].remaining, 597);
}

TEST_F(SeveralLimits, OneInvalidCostSpoilsTheWholeList) {
  EXPECT_EQ(limiter.try_acquire({1, -1}).reason, Reason::invalid_cost);
  EXPECT_FALSE(limiter.allow_n({1, std::numeric_limits<std::uint64_t>::max()}));
  limiter.charge({2, -1});
  EXPECT_EQ(limiter.used(), 0);
}

TEST_F(SeveralLimits, ABlockCoversThemAll) {
  limiter.block_for(std::chrono::hours::max());
  EXPECT_EQ(limiter.try_acquire({0, 1}).reason, Reason::blocked);
  EXPECT_EQ(limiter.peek_each()[0].reset_after, never);
}

TEST(SeveralLimitsOutOfMemory, ChargeAllOrNone) {
  const Rate rate{1000, 1s};
  for (const AnyAlgorithm& second :
       {AnyAlgorithm{SlidingLog{rate}}, AnyAlgorithm{RingWindow{rate}}}) {
    ManualClock clock;
    KeyedLimiter<int, TwoLimits, ManualClock> limiter{TwoLimits{FixedWindow{rate}, second}, clock};
    ASSERT_TRUE(limiter.allow_n(1, 901));  // more than a ring keeps in a byte
    clock.advance(100ms);
    fail_allocation(allocation_count() + 1);
    EXPECT_THROW(static_cast<void>(limiter.allow(1)), std::bad_alloc);
    fail_allocation(allocation_count() + 1);
    EXPECT_THROW(limiter.charge(1, 5), std::bad_alloc);
    fail_allocation(0);
    EXPECT_EQ(limiter.peek_each(1)[0].remaining, 99);
  }
}

/// A single and a keyed AllOf against one model for each limit.
class PairWalk {
 public:
  PairWalk(const std::array<Rule, 2>& rules, std::uint64_t seed)
      : rules_{rules},
        traffic_{Traffic{rules[0], seed}, Traffic{rules[1], seed + 1}},
        models_{Model{rules[0]}, Model{rules[1]}},
        single_{rule(), clock_},
        keyed_{rule(), clock_} {}

  void step() {
    const Costs<2> costs{draw_cost(0), draw_cost(1)};
    const std::int64_t choice = traffic_[0].below(16);
    if (choice < 2) {
      const Decision expected = acquire(costs);
      EXPECT_EQ(single_.try_acquire(costs), expected);
      EXPECT_EQ(keyed_.try_acquire(key, costs), expected);
    } else if (choice < 8) {
      reserve(costs);
    } else if (choice < 12) {
      settle_one();
    } else if (choice < 13) {
      rules_[1].limit = rules_[1].burst = 30 + traffic_[1].below(40);
      models_[1].change_limit(now(), rules_[1].limit, rules_[1].burst);
      single_.reconfigure(rule());
      keyed_.reconfigure(rule());
    } else {
      clock_.advance(traffic_[0].step_forward(peek(costs).retry_after));
    }
    EXPECT_EQ(single_.peek(costs), peek(costs));
    EXPECT_EQ(keyed_.peek(key, costs), peek(costs));
    const auto each = peek_each({0, 0});
    EXPECT_EQ(single_.peek_each(), each);
    EXPECT_EQ(keyed_.peek_each(key), each);
    EXPECT_EQ(single_.remaining(), std::min(each[0].remaining, each[1].remaining));
  }

  [[nodiscard]] int settled() const { return settled_; }

 private:
  static constexpr int key = 1;

  struct Held {
    Permit<Costs<2>> single;
    Permit<Costs<2>> keyed;
    Costs<2> costs;
    std::array<int, 2> admissions;
  };

  [[nodiscard]] Duration now() const { return clock_.now().time_since_epoch(); }

  [[nodiscard]] TwoLimits rule() const {
    return {algorithm_of<AnyAlgorithm>(rules_[0]), algorithm_of<AnyAlgorithm>(rules_[1])};
  }

  Cost draw_cost(std::size_t limit) {
    Traffic& traffic = traffic_[limit];
    return traffic.below(6) == 0 ? 0 : traffic.cost(models_[limit].remaining(now()));
  }

  [[nodiscard]] std::array<Decision, 2> peek_each(const Costs<2>& costs) const {
    std::array each{models_[0].peek(now(), costs[0]), models_[1].peek(now(), costs[1])};
    each[1].limit_index = 1;
    return each;
  }

  [[nodiscard]] Decision peek(const Costs<2>& costs) const {
    const auto [first, second] = peek_each(costs);
    const bool second_binds = first.retry_after != second.retry_after
                                  ? second.retry_after > first.retry_after
                                  : second.remaining * first.limit < first.remaining * second.limit;
    Decision decision = second_binds ? second : first;
    decision.reset_after = std::max(first.reset_after, second.reset_after);
    return decision;
  }

  Decision acquire(const Costs<2>& costs) {
    if (!peek(costs)) return peek(costs);
    models_[0].charge(now(), costs[0]);
    models_[1].charge(now(), costs[1]);
    return peek({0, 0});
  }

  void reserve(const Costs<2>& costs) {
    const Decision expected = acquire(costs);
    Held held{single_.try_reserve(costs),
              keyed_.try_reserve(key, costs),
              costs,
              {costs[0] == 0 ? 0 : models_[0].newest(), costs[1] == 0 ? 0 : models_[1].newest()}};
    EXPECT_EQ(held.single.decision(), expected);
    EXPECT_EQ(held.keyed.decision(), expected);
    if (expected) held_.push_back(std::move(held));
  }

  void settle_one() {
    if (held_.empty()) return;
    const auto held = held_.begin() + traffic_[0].below(std::ssize(held_));
    Costs<2> actual;
    for (std::size_t limit = 0; limit < 2; ++limit) {
      actual[limit] = traffic_[limit].below(held->costs[limit] + 2);
      models_[limit].settle(now(), held->admissions[limit], held->costs[limit], actual[limit]);
    }
    EXPECT_TRUE(held->single.settle(actual));
    EXPECT_TRUE(held->keyed.settle(actual));
    held_.erase(held);
    ++settled_;
  }

  std::array<Rule, 2> rules_;
  ManualClock clock_;
  std::array<Traffic, 2> traffic_;
  std::array<Model, 2> models_;
  RateLimiter<TwoLimits, ManualClock> single_;
  KeyedLimiter<int, TwoLimits, ManualClock> keyed_;
  std::vector<Held> held_;
  int settled_ = 0;
};

TEST(KeysUnderSeveralLimits, ShowEachLimitsUsageAndTheirBlock) {
  using Limiter = KeyedLimiter<int, TwoLimits, ManualClock>;
  ManualClock clock;
  Limiter limiter{TwoLimits{SlidingLog{Rate{10, 1s}}, SlidingLog{Rate{10'000, 24h}}}, clock};
  ASSERT_TRUE(limiter.charge(1, 5000));
  ASSERT_TRUE(limiter.block_for(2, 1h));
  clock.advance(1min);
  ASSERT_TRUE(limiter.allow_n(1, {2, 0}));
  std::array<KeyUsage<2>, 3> seen{};
  limiter.for_each_usage(
      [&](int key, const KeyUsage<2>& usage) { seen.at(static_cast<std::size_t>(key)) = usage; });
  EXPECT_EQ(seen[1], (KeyUsage<2>{.used = {2, 5000}}));
  EXPECT_EQ(seen[2], (KeyUsage<2>{.blocked_for = 59min}));
}

TEST(EveryPairOfLimits, DecidesAsOneModelForEachDoes) {
  std::uint64_t seed = 0;
  int settled = 0;
  for (const Kind first : every_kind()) {
    for (const Kind second : every_kind()) {
      PairWalk walk{{Rule{.kind = first, .limit = 12, .window = 1s},
                     Rule{.kind = second, .limit = 50, .window = 1'700'000'003ns}},
                    seed += 2};
      for (int step = 0; step < 200; ++step) {
        walk.step();
        ASSERT_FALSE(HasFailure()) << name_of(first) << " and " << name_of(second) << ", " << step;
      }
      settled += walk.settled();
    }
  }
  EXPECT_GT(settled, 300);
}

}  // namespace
}  // namespace sluice::testing
