#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "core/subject.hpp"
#include "support/model.hpp"
#include "support/traffic.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

std::vector<Rule> rules_of(Kind kind) {
  return {{.kind = kind, .limit = 10, .window = 1s},
          {.kind = kind, .limit = 17, .window = 999'983ns, .buckets = 7, .burst = 40},
          {.kind = kind, .limit = 900, .window = 1us, .buckets = 3, .aligned = true},
          {.kind = kind, .limit = 5'003, .window = 720h, .buckets = 1}};
}

/// A limiter and its model, fed the same seeded operations.
class Walk {
 public:
  Walk(const Subject& subject, const Rule& rule, std::uint64_t seed)
      : type_{subject.type},
        is_keyed_{subject.is_keyed},
        rule_{rule},
        traffic_{rule, seed},
        model_{rule},
        limiter_{make_subject(subject, rule, clock_)} {}

  /// Every answer is the model's.
  void exact_step() {
    const Cost cost = traffic_.cost(model_.remaining(now()));
    const std::int64_t choice = traffic_.below(24);
    if (choice < 2) {
      EXPECT_EQ(limiter_->try_acquire(cost), model_.try_acquire(now(), cost));
    } else if (choice < 3) {
      EXPECT_EQ(limiter_->allow_n(cost), model_.try_acquire(now(), cost).allowed);
    } else if (choice < 4) {
      EXPECT_EQ(limiter_->try_acquire_up_to(cost), model_.try_acquire_up_to(now(), cost));
    } else if (choice < 5 && can_overdraw(type_)) {
      charge(cost / 2);
    } else if (choice < 6 && traffic_.below(3) == 0) {
      const Duration length = traffic_.step_forward({}) / 4;
      limiter_->block_for(length);
      model_.block_for(now(), length);
    } else if (choice < 7 && traffic_.below(6) == 0) {
      limiter_->reset();
      model_.reset();
    } else if (choice < 13) {
      clock_.advance(traffic_.step_forward(model_.peek(now(), cost).retry_after) /
                     (choice < 9 ? 1 : 8));
    } else if (has_lock(type_) && choice < 14) {
      change_limit();
    } else if (has_lock(type_) && choice < 20) {
      const Cost estimate = choice < 18 ? cost / 4 + 1 : cost;
      Permit<> permit = limiter_->try_reserve(estimate);
      EXPECT_EQ(permit.decision(), model_.try_acquire(now(), estimate));
      hold(std::move(permit), estimate);
    } else {
      settle_one();
    }
    EXPECT_EQ(limiter_->peek(cost), model_.peek(now(), cost));
    EXPECT_EQ(limiter_->used(), model_.used(now()));
  }

  /// The limiter's clock is set back, and the model's stays at the latest charge. The model is told
  /// what the limiter admitted, and never has less left.
  void set_back_step() {
    // A key with nothing counting starts afresh at the reading, and the model never goes back.
    if (is_keyed_ && limiter_->used() == 0) clock_.set(now());
    const Cost cost = std::max<Cost>(traffic_.cost(limiter_->remaining()) / 2, 1);
    const std::int64_t choice = traffic_.below(12);
    if (choice < 2) {
      clock_.set(now() + traffic_.step_forward({}));
      latest_ = clock_.now().time_since_epoch();
      if (!reserve(1)) charge(1);
    } else if (choice < 4) {
      clock_.set(now() + std::max<Duration>(traffic_.step_back(), -1s));
    } else if (choice < 5) {
      model_.charge(now(), limiter_->try_acquire_up_to(cost));
    } else if (choice < 6) {
      // A key's bucket does not know when it was charged, so after a small step back it refills at
      // the new rate from the reading on. That is true to the time that passes, but not to a model
      // whose clock stands still meanwhile.
      if (is_keyed_ && type_.kind == Kind::bucket) clock_.set(now());
      change_limit();
    } else if (choice < 8) {
      reserve(cost);
    } else {
      settle_one();
    }
    EXPECT_LE(limiter_->remaining(), model_.remaining(now()));
  }

  void begin_setting_back() { charge(1); }

  /// The model has no rule for a new window, so this checks what holds under any: a new rule keeps
  /// the usage, and a permit gives back at most its own cost, and leaves later charges alone.
  void new_window_step() {
    const Cost before = limiter_->used();
    const std::int64_t choice = traffic_.below(8);
    if (choice < 2) {
      Rule rule = rule_;
      rule.window = std::max<Duration>(rule_.window * (1 + traffic_.below(9)) / 4, 1us);
      rule.buckets = 1 + static_cast<int>(traffic_.below(12));
      rule.aligned = traffic_.below(2) == 0;
      limiter_->reconfigure(rule);
      EXPECT_EQ(limiter_->used(), before);
    } else if (choice < 3) {
      clock_.advance(traffic_.step_forward({}) / 2);
      EXPECT_LE(limiter_->used(), before);
    } else if (choice < 6) {
      reserve(1 + traffic_.below(rule_.limit / 3));
    } else if (!held_.empty()) {
      Held held = take_one();
      limiter_->charge(2);
      held.permit.refund();
      EXPECT_GE(limiter_->used(), std::max<Cost>(before - held.cost, 0) + 2);
      EXPECT_LE(limiter_->used(), before + 2);
      if (limiter_->used() < before + 2) ++refunds_;
    }
  }

  [[nodiscard]] int refunds() const { return refunds_; }

 private:
  struct Held {
    Permit<> permit;
    int admission;
    Cost cost;
  };

  [[nodiscard]] Duration now() const { return std::max(latest_, clock_.now().time_since_epoch()); }

  void charge(Cost cost) {
    limiter_->charge(cost);
    model_.charge(now(), cost);
  }

  bool reserve(Cost cost) {
    Permit<> permit = limiter_->try_reserve(cost);
    if (!permit) return false;
    model_.charge(now(), cost);
    hold(std::move(permit), cost);
    return true;
  }

  void hold(Permit<> permit, Cost cost) {
    if (permit) held_.push_back({std::move(permit), cost == 0 ? 0 : model_.newest(), cost});
  }

  Held take_one() {
    const std::int64_t back = traffic_.below(std::min<std::int64_t>(std::ssize(held_), 6));
    const auto place = held_.end() - 1 - back;
    Held held = std::move(*place);
    held_.erase(place);
    return held;
  }

  void settle_one() {
    if (held_.empty()) return;
    Held held = take_one();
    const std::int64_t choice = traffic_.below(6);
    if (choice == 0) return;  // dropped
    const Cost actual = choice < 3 ? 0 : traffic_.below(held.cost + held.cost / 2 + 2);
    const Cost before = model_.used(now());
    EXPECT_TRUE(held.permit.settle(actual));
    model_.settle(now(), held.admission, held.cost, actual);
    if (model_.used(now()) < before) ++refunds_;
  }

  void change_limit() {
    Rule rule = rule_;
    rule.limit = rule_.limit / 2 + traffic_.below(rule_.limit);
    rule.burst = rule_.burst / 2 + traffic_.below(rule_.burst);
    limiter_->reconfigure(rule);
    model_.change_limit(now(), rule.limit, rule.burst);
  }

  LimiterType type_;
  bool is_keyed_;
  Rule rule_;
  ManualClock clock_;
  Duration latest_{};
  Traffic traffic_;
  Model model_;
  std::unique_ptr<LimiterHandle> limiter_;
  std::vector<Held> held_;
  int refunds_ = 0;
};

/// Returns how many refunds had an effect, so that the caller knows that the traffic bit.
int walk_every_rule(const Subject& subject, void (Walk::*step)()) {
  int refunds = 0;
  // Locks and tables share their arithmetic, so each gets seeds of its own.
  std::uint64_t seed = 100 * static_cast<std::uint64_t>(subject.type.lock) +
                       (subject.type.through_any_algorithm ? 10 : 0) + (subject.is_keyed ? 20 : 0);
  for (const Rule& rule : rules_of(subject.type.kind)) {
    Walk walk{subject, rule, ++seed};
    if (step == &Walk::set_back_step) walk.begin_setting_back();
    for (int index = 0; index < 300; ++index) {
      (walk.*step)();
      if (!::testing::Test::HasFailure()) continue;
      ADD_FAILURE() << rule << "; seed " << seed << ", step " << index;
      return refunds;
    }
    refunds += walk.refunds();
  }
  return refunds;
}

class MixedOperations : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, MixedOperations, ::testing::ValuesIn(subjects_where(is_any)),
                         ::testing::PrintToStringParamName());

TEST_P(MixedOperations, DecideExactlyAsTheModelDoes) {
  EXPECT_GE(walk_every_rule(GetParam(), &Walk::exact_step), has_lock(GetParam().type) ? 15 : 0);
}

class MixedPermits : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, MixedPermits, ::testing::ValuesIn(subjects_where(has_lock)),
                         ::testing::PrintToStringParamName());

TEST_P(MixedPermits, GainNothingFromReadingsUpToASecondOld) {
  EXPECT_GE(walk_every_rule(GetParam(), &Walk::set_back_step), 15);
}

TEST_P(MixedPermits, GainNothingFromNewWindows) {
  EXPECT_GE(walk_every_rule(GetParam(), &Walk::new_window_step), 15);
}

}  // namespace
}  // namespace sluice::testing
