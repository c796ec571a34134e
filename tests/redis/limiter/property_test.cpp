#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "redis/limiter/fixture.hpp"
#include "support/algorithm_of.hpp"
#include "support/model.hpp"
#include "support/traffic.hpp"

// The reference counts in nanoseconds and the script in microseconds. So the reference runs a
// thousand times faster, and then both must round alike.
namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_tick{1'700'000'000'000'000};
constexpr Duration last_tick{4'000'000'000'000'000};
constexpr Cost largest_limit = 999'999'999'999'999;

Duration slowed(Duration length) {
  return length == never ? never : length * 1000;
}

Rule slowed(Rule rule) {
  rule.window = slowed(rule.window);
  rule.offset = slowed(rule.offset);
  return rule;
}

Decision slowed(Decision decision) {
  decision.window = slowed(decision.window);
  decision.retry_after = slowed(decision.retry_after);
  decision.reset_after = slowed(decision.reset_after);
  return decision;
}

std::vector<Rule> walked_rules(Kind kind) {
  return {{.kind = kind, .limit = 10, .window = 1ms},
          {.kind = kind, .limit = 17, .window = 999'983ns, .buckets = 7, .burst = 40},
          {.kind = kind, .limit = 900, .window = 7919ns, .aligned = true, .offset = -1234ns},
          {.kind = kind, .limit = 99'999'999'977, .window = 86'400'000'001ns, .buckets = 1000},
          {.kind = kind,
           .limit = largest_limit,
           .window = Rate::max_window / 1000,
           .buckets = 997,
           .aligned = true}};
}

/// A `KeyedLimiter` and a `RedisLimiter`, fed the same seeded calls. With `AnyPair`, each call has
/// a list of costs.
template <class A>
class Twins {
 public:
  Twins(RedisLimiterFixture& fixture, std::vector<Rule> rules, std::uint64_t seed)
      : fixture_{fixture},
        first_rules_{rules},
        rules_{std::move(rules)},
        key_{std::to_string(seed)},
        memory_{rule(false), clock_},
        shared_{LineClient{&fixture.line}, rule(true), fixture.options<A>()} {
    for (const Rule& each : rules_)
      traffic_.emplace_back(each, seed++);
    advance(first_tick);
  }

  void mixed_step() {
    const std::int64_t choice = below(24);
    if (choice < 3) {
      acquire(draw(1));
    } else if (choice < 4) {
      const Cost most = detail::cost_at(draw(1), 0);
      EXPECT_EQ(shared_.try_acquire_up_to(key_, most, rule(true)),
                memory_.try_acquire_up_to(key_, most, rule(false)));
    } else if (choice < 5) {
      const Amount cost = draw(1);
      EXPECT_EQ(shared_.allow_n(key_, cost, rule(true)), memory_.allow_n(key_, cost, rule(false)));
    } else if (choice < 7) {
      charge(draw(2));
    } else if (choice < 8 && below(3) == 0) {
      const Duration length = traffic_[0].step_forward({}) / 4;
      EXPECT_EQ(shared_.block_for(key_, slowed(length)), memory_.block_for(key_, length));
    } else if (choice < 9 && below(6) == 0) {
      EXPECT_TRUE(shared_.reset(key_));
      memory_.reset(key_);
    } else if (choice < 14) {
      const Duration hint = memory_.peek(key_, draw(1), rule(false)).retry_after;
      advance(traffic_[0].step_forward(hint) / (choice < 11 ? 1 : 16));
    } else if (choice < 19) {
      reserve(draw(choice < 17 ? 4 : 1));
    } else {
      settle_one();
    }
    compare();
  }

  void new_rule_step() {
    if (below(8) != 0) return mixed_step();
    for (std::size_t index = 0; index < rules_.size(); ++index) {
      const Rule& first = first_rules_[index];
      Rule& next = rules_[index];
      next.limit = first.limit - below(first.limit / 2);
      next.burst = first.burst - (first.limit - next.limit);
      // A new window scales a weighted count up, and the largest would saturate.
      if (below(2) == 0 || (first.kind == Kind::weighted && first.limit == largest_limit)) continue;
      const Duration shorter = first.window / (2 + below(3));
      next.window = shorter + Duration{below(9)};
      next.buckets = 1 + static_cast<int>(below(12));
      next.aligned = below(2) == 0;
      next.offset = {};
    }
    acquire(draw(1));
    compare();
  }

  /// Small costs at distinct times, so that hundreds of entries count at once.
  void dense_step() {
    const std::int64_t choice = below(16);
    advance(Duration{below(400) == 0 ? rules_[0].window.count() / 2 : 1 + below(9)});
    if (choice < 9) {
      acquire(1 + below(2));
    } else if (choice < 13) {
      reserve(1 + below(3));
    } else if (choice < 15) {
      settle_one();
    } else {
      acquire(draw(1) + rules_[0].limit / 2);
    }
    if (choice >= 13) compare();
  }

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] int refunds() const { return refunds_; }
  [[nodiscard]] int denials() const { return denials_; }

 private:
  static constexpr bool is_pair = std::same_as<A, AnyPair>;
  using Amount = CostOf<A>;

  struct Held {
    Permit<Amount> memory;
    Permit<Amount> shared;
    Amount cost;
  };

  template <class Result, class Make>
  static Result for_each_limit(Make make) {
    if constexpr (is_pair) {
      return Result{make(0U), make(1U)};
    } else {
      return make(0U);
    }
  }

  [[nodiscard]] A rule(bool is_slowed) const {
    return for_each_limit<A>([&](std::size_t index) {
      return algorithm_of<AnyAlgorithm>(is_slowed ? slowed(rules_[index]) : rules_[index]);
    });
  }

  std::int64_t below(std::int64_t bound) { return traffic_[0].below(bound); }

  Amount draw(Cost divisor) {
    const Cost left = memory_.peek(key_, 0, rule(false)).remaining;
    return for_each_limit<Amount>(
        [&](std::size_t index) { return (traffic_[index].cost(left) + divisor - 1) / divisor; });
  }

  void advance(Duration step) {
    if (clock_.now().time_since_epoch() + step < last_tick) clock_.advance(step);
    fixture_.now = slowed(clock_.now().time_since_epoch());
  }

  /// Past the limit the script's usage saturates sooner, which has a test of its own.
  [[nodiscard]] bool has_room() const { return memory_.peek(key_, 0, rule(false)).remaining > 0; }

  void acquire(Amount cost) {
    const Decision decision = memory_.try_acquire(key_, cost, rule(false));
    EXPECT_EQ(shared_.try_acquire(key_, cost, rule(true)), slowed(decision));
    if (decision.reason == Reason::over_limit) ++denials_;
  }

  void charge(Amount cost) {
    if (!has_room()) return;
    EXPECT_EQ(shared_.charge(key_, cost, rule(true)), memory_.charge(key_, cost, rule(false)));
  }

  void reserve(Amount cost) {
    Held held{memory_.try_reserve(key_, cost, rule(false)),
              shared_.try_reserve(key_, cost, rule(true)), cost};
    EXPECT_EQ(held.shared.decision(), slowed(held.memory.decision()));
    if (held.memory) held_.push_back(std::move(held));
  }

  void settle_one() {
    if (held_.empty()) return;
    const auto place = held_.end() - 1 - below(below(4) == 0 ? std::ssize(held_) : 1);
    Held held = std::move(*place);
    held_.erase(place);
    if (below(6) == 0) return;  // dropped
    const auto actual = for_each_limit<Amount>([&](std::size_t index) {
      const Cost cost = detail::cost_at(held.cost, index);
      return below(3) == 0 ? 0 : below(has_room() ? cost + cost / 2 + 2 : cost + 1);
    });
    const Cost before = memory_.used(key_);
    EXPECT_EQ(held.shared.settle(actual), held.memory.settle(actual));
    if (memory_.used(key_) < before) ++refunds_;
  }

  void compare() {
    const Amount cost = draw(1);
    EXPECT_EQ(shared_.peek(key_, cost, rule(true)), slowed(memory_.peek(key_, cost, rule(false))));
    EXPECT_NE(fixture_.time_to_live("sluice:{" + key_ + (is_pair && below(2) ? "}:1" : "}")), -1);
    if (below(4) != 0) return;
    EXPECT_EQ(shared_.used(key_), memory_.used(key_));
    EXPECT_EQ(shared_.remaining(key_), memory_.remaining(key_));
    EXPECT_EQ(shared_.peek_each(key_).back(), slowed(memory_.peek_each(key_).back()));
    EXPECT_EQ(shared_.peek_each(key_, rule(true)).back(),
              slowed(memory_.peek_each(key_, rule(false)).back()));
  }

  RedisLimiterFixture& fixture_;
  std::vector<Rule> first_rules_;
  std::vector<Rule> rules_;
  std::vector<Traffic> traffic_;
  std::string key_;
  ManualClock clock_;
  KeyedLimiter<std::string, A, ManualClock> memory_;
  RedisLimiter<A, LineClient> shared_;
  std::vector<Held> held_;
  int refunds_ = 0;
  int denials_ = 0;
};

class RedisDecisions : public RedisLimiterFixture, public ::testing::WithParamInterface<Kind> {
 protected:
  template <class A>
  void walk(void (Twins<A>::*step)(), std::vector<Rule> others = {}) {
    int refunds = 0;
    int denials = 0;
    for (const Rule& rule : walked_rules(GetParam())) {
      std::vector<Rule> rules{rule};
      if (!others.empty()) rules.push_back(others[seed_ % others.size()]);
      Twins<A> twins{*this, rules, ++seed_};
      for (int index = 0; index < 300; ++index) {
        (twins.*step)();
        ASSERT_FALSE(HasFailure()) << rule << "; seed " << seed_ << ", step " << index;
      }
      refunds += twins.refunds();
      denials += twins.denials();
    }
    EXPECT_GE(refunds, 10);
    EXPECT_GE(denials, 10);
  }

  /// Against the model, which also takes windows of a few ticks.
  void walk_model(const Rule& rule, bool sets_clock_back) {
    Model model{rule};
    Traffic traffic{rule, ++seed_};
    SharedLimiter limiter = make(algorithm_of<AnyAlgorithm>(slowed(rule)));
    const std::string key = std::to_string(seed_);
    Duration tick = first_tick;
    Decision last;
    RaceBound races;
    for (int index = 0; index < 250; ++index) {
      const bool goes_back = sets_clock_back && traffic.below(4) == 0;
      tick += goes_back ? traffic.step_back() : traffic.step_forward(last.retry_after);
      tick = races.bound(slowed(tick)) / 1000;
      now = slowed(tick) + Duration{traffic.below(1000)};
      const Cost cost = traffic.cost(last.remaining);
      last = model.try_acquire(tick, cost);
      ASSERT_EQ(limiter.try_acquire(key, cost), slowed(last)) << rule << "; step " << index;
    }
  }

 private:
  std::uint64_t seed_ = 100 * static_cast<std::uint64_t>(GetParam());
};

INSTANTIATE_TEST_SUITE_P(, RedisDecisions, ::testing::ValuesIn(every_kind()),
                         [](const auto& each) { return std::string{name_of(each.param)}; });

TEST_P(RedisDecisions, EqualThoseInMemory) {
  walk(&Twins<AnyAlgorithm>::mixed_step);
}

TEST_P(RedisDecisions, EqualThoseInMemoryWhenCallsBringNewRules) {
  walk(&Twins<AnyAlgorithm>::new_rule_step);
}

TEST_P(RedisDecisions, EqualThoseInMemoryUnderSeveralLimits) {
  std::vector<Rule> others;
  for (const Kind kind : every_kind()) {
    // A bucket's debt saturates sooner in Redis, and the largest rule's costs would get it there.
    others.push_back(
        {.kind = kind, .limit = kind == Kind::bucket ? 2'000'000 : 1000, .window = 2ms});
  }
  walk(&Twins<AnyPair>::mixed_step, others);
}

TEST_P(RedisDecisions, EqualTheModelsInWindowsOfAFewMicroseconds) {
  walk_model({.kind = GetParam(), .limit = 3, .window = 1ns}, false);
  walk_model({.kind = GetParam(), .limit = 50, .window = 7ns, .buckets = 20}, false);
}

TEST_P(RedisDecisions, EqualTheModelsWhenReadingsAreUpToASecondOld) {
  walk_model({.kind = GetParam(), .limit = 10, .window = 1ms}, true);
  walk_model({.kind = GetParam(), .limit = 17, .window = 7919ns, .aligned = true}, true);
}

// A call with two limits never takes the straight-line code.
TEST_P(RedisDecisions, AndTheirBytesAreTheSameWithAndWithoutTheStraightLineCode) {
  for (const Rule& rule : walked_rules(GetParam())) {
    const auto algorithm = algorithm_of<AnyAlgorithm>(slowed(rule));
    SharedLimiter plain = make(algorithm, {.prefix = "plain"});
    SharedPair general = make_pair({algorithm, algorithm}, {.prefix = "general"});
    ASSERT_TRUE(plain.reset("key") && general.reset("key"));
    Traffic traffic{rule, 7};
    now = slowed(first_tick);
    Decision last;
    for (int index = 0; index < 200; ++index) {
      const Duration step = traffic.step_forward({}) / (index % 50 == 0 ? 1 : 64);
      if (now / 1000 + step < last_tick) now += slowed(step);
      const Cost cost = index % 8 == 0 ? traffic.cost(last.remaining) : 1;
      last = general.try_acquire("key", cost);
      ASSERT_EQ(plain.try_acquire("key", cost), last) << rule << "; step " << index;
      std::string plain_bytes = command({"GET", "plain:{key}"});
      std::string general_bytes = command({"GET", "general:{key}"});
      ASSERT_EQ(plain_bytes.size(), general_bytes.size()) << rule << "; step " << index;
      if (plain_bytes.empty()) continue;
      // Those eight bytes are random.
      ASSERT_EQ(plain_bytes.erase(30, 8), general_bytes.erase(30, 8)) << rule << "; step " << index;
    }
  }
}

using RedisLongHistory = RedisLimiterFixture;

TEST_F(RedisLongHistory, DecidesAsInMemoryWhileItIsPatchedAndCompacted) {
  for (const Kind kind : {Kind::log, Kind::ring}) {
    const Rule rule{.kind = kind, .limit = 300, .window = 1500ns, .buckets = 500};
    Twins<AnyAlgorithm> twins{*this, {rule}, static_cast<std::uint64_t>(kind)};
    int size = 0;
    int compactions = 0;
    for (int index = 0; index < 2000; ++index) {
      twins.dense_step();
      ASSERT_FALSE(HasFailure()) << rule << "; step " << index;
      const int next = std::stoi(command({"STRLEN", "sluice:{" + twins.key() + "}"}));
      if (std::exchange(size, next) > next + 1000) ++compactions;
      ASSERT_LT(size, 14'000);
      ASSERT_NE(time_to_live("sluice:{" + twins.key() + "}"), -1);
    }
    EXPECT_GE(compactions, 3);
    EXPECT_GE(twins.refunds(), 50);
  }
}

}  // namespace
}  // namespace sluice::testing
