#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "support/keyed_fixture.hpp"
#include "support/table_model.hpp"
#include "support/traffic.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// How often a walk met what it is there to test.
struct WalkCounts {
  std::int64_t without_place = 0;
  std::int64_t refunds = 0;
  std::int64_t after_step_back = 0;
};

/// A `KeyedLimiter` and its model, fed one seeded mix of keys, own rules, new rules, permits,
/// blocks, a full table and steps of the clock.
class MixedWalk {
 public:
  MixedWalk(const LimiterType& type, std::uint64_t seed, WalkCounts& counts)
      : type_{type},
        counts_{counts},
        traffic_{{.limit = 12, .window = 4us}, seed},
        options_{.max_keys = 1 + below<std::size_t>(below(8) == 0 ? 40 : 6),
                 .when_full = static_cast<WhenFull>(seed % 3),
                 .keep_idle = Duration{below(2) * below(9000)}},
        keys_(2 * options_.max_keys + 2),
        model_{random_rule(), options_, keys_.size(), clock_},
        limiter_{make_keyed(type, model_.default_rule(), options_, clock_)} {}

  void step() {
    const Id key = below<Id>(std::ssize(keys_));
    const std::int64_t choice = below(64);
    if (choice < 8) {
      clock_.advance(traffic_.step_forward(last_wait_) / (choice < 2 ? 1 : std::ssize(keys_)));
    } else if (choice < 9) {
      change_everything();
    } else if (keys_[key].most_wait != 0s) {
      visit_key_in_use_at_step_back(key);
    } else if (choice < 20) {
      settle_one();
    } else if (choice < 21) {
      reset(key);
    } else if (!has_keys_from_before_step() || has_room_for_sure()) {
      call(key, choice);
      model_.note_change(key);
      keys_[key].is_touched = true;
      ASSERT_EQ(limiter_->used(key), model_.limiter(key).used());
    }
    ASSERT_LE(limiter_->size(), options_.max_keys);
  }

 private:
  struct KeyNotes {
    bool is_touched = false;
    /// Denials may move a key's rule only once between charges, which has a test of its own.
    bool was_denied = false;
    /// For a key that was in use when the clock stepped back: the bounds on how it may be harmed.
    Duration most_wait{};
    Cost least_usage = 0;
  };

  struct Held {
    Id key;
    OwnRule rule;
    Cost cost;
    Permit<> real;
    Permit<> modelled;
    bool is_shared;
  };

  /// No rule of the walk counts anything for longer, however far it is overdrawn.
  static constexpr Duration longest_life = 1s;

  template <class Number = std::int64_t>
  Number below(std::int64_t bound) {
    return static_cast<Number>(traffic_.below(bound));
  }

  Rule random_rule() {
    const bool may_differ = type_.through_any_algorithm && below(4) == 0;
    return {.kind = may_differ ? every_kind()[below<std::size_t>(std::ssize(every_kind()))]
                               : type_.kind,
            .limit = 1 + below(12),
            .window = 1us + Duration{below(3) * below(4000)},
            .buckets = 1 + below<int>(7),
            .burst = 1 + below(12),
            .aligned = below(3) == 0};
  }

  OwnRule rule_for(Id key) {
    const bool is_live = model_.is_live(key);
    if (is_live && (keys_[key].was_denied || below(3) != 0)) return model_.own_rule(key);
    const std::int64_t choice = below(4);
    if (choice < 2) return {};
    return choice == 2 ? model_.default_rule() : random_rule();
  }

  void call(Id key, std::int64_t choice) {
    if (choice < 23) return block(key);
    const OwnRule own = rule_for(key);
    const Rule rule = own.value_or(model_.default_rule());
    const Cost cost = 1 + below(1 + below(capacity_of(rule)));
    const Decision preview = limiter_->peek(key, cost, own);
    const TableModel::Seat seat = model_.take_seat(key, own);
    const bool is_open = seat.limiter == nullptr && options_.when_full == WhenFull::admit;
    counts_.without_place += seat.wait != 0s ? 1 : 0;
    counts_.after_step_back += has_keys_from_before_step() ? 1 : 0;

    bool is_charged = true;
    if (choice < 26) {
      if (seat.limiter != nullptr) seat.limiter->charge(cost);
      EXPECT_EQ(limiter_->charge(key, cost, own), seat.limiter != nullptr);
    } else if (choice < 30) {
      const Cost granted = seat.limiter != nullptr ? seat.limiter->try_acquire_up_to(cost) : 0;
      EXPECT_EQ(limiter_->try_acquire_up_to(key, cost, own), is_open ? cost : granted);
      is_charged = granted != 0;
    } else {
      Held held{key, own, cost, {}, {}, seat.wait != 0s};
      if (seat.limiter != nullptr) held.modelled = seat.limiter->try_reserve(cost);
      const Decision expected = with_table(held.modelled.decision(), seat, rule);
      if (choice < 38) {
        EXPECT_EQ(limiter_->allow_n(key, cost, own), expected.allowed);
      } else if (choice < 50) {
        EXPECT_EQ(limiter_->try_acquire(key, cost, own), expected);
      } else {
        held.real = limiter_->try_reserve(key, cost, own);
        EXPECT_EQ(held.real.decision(), expected);
        if (held.real && held.modelled && held_.size() < 40) held_.push_back(std::move(held));
      }
      EXPECT_EQ(preview.retry_after, expected.retry_after);
      last_wait_ = expected.retry_after;
      is_charged = expected.allowed;
    }
    if (seat.wait == 0s) keys_[key].was_denied = !is_charged;
  }

  [[nodiscard]] Decision with_table(Decision decision, const TableModel::Seat& seat,
                                    const Rule& rule) const {
    if (seat.wait == 0s) return decision;
    if (options_.when_full != WhenFull::share) {
      const bool is_admitted = options_.when_full == WhenFull::admit;
      const Duration wait = is_admitted ? 0s : seat.wait;
      const Cost capacity = capacity_of(rule);
      decision = {is_admitted, {},  0, capacity, rule.window, is_admitted ? capacity : 0,
                  wait,        wait};
    }
    decision.reason = Reason::table_full;
    decision.retry_after = std::min(decision.retry_after, seat.wait);
    return decision;
  }

  void block(Id key) {
    const Duration length{1 + below(5000)};
    const TableModel::Seat seat =
        model_.take_seat(key, model_.is_live(key) ? model_.own_rule(key) : OwnRule{});
    if (seat.wait == 0s) seat.limiter->block_for(length);
    EXPECT_EQ(limiter_->block_for(key, length), seat.wait == 0s);
  }

  void settle_one() {
    if (held_.empty()) return;
    std::swap(held_[below<std::size_t>(std::ssize(held_))], held_.back());
    Held held = std::move(held_.back());
    held_.pop_back();
    const bool is_dropped = below(6) == 0 || has_keys_from_before_step();
    if (is_dropped) return;
    const Cost actual = below(2) * below(held.cost + 3);
    const Cost before = model_.limiter(held.key).used();
    bool is_recorded = true;
    if (!held.is_shared && actual > held.cost && !model_.is_live(held.key)) {
      const TableModel::Seat seat = model_.take_seat(held.key, held.rule);
      is_recorded = seat.limiter != nullptr;
      if (is_recorded) seat.limiter->charge(actual - held.cost);
      keys_[held.key].is_touched = true;
    } else {
      held.modelled.settle(actual);
    }
    EXPECT_EQ(held.real.settle(actual), is_recorded);
    model_.note_change(held.key);
    EXPECT_EQ(limiter_->used(held.key), model_.limiter(held.key).used());
    counts_.refunds += model_.limiter(held.key).used() < before ? 1 : 0;
  }

  void reset(Id key) {
    limiter_->reset(key);
    model_.reset(key);
    keys_[key] = {};
  }

  void change_everything() {
    const std::int64_t choice = below(8);
    if (choice < 5) {
      const Rule rule = random_rule();
      limiter_->reconfigure(rule);
      model_.reconfigure(rule);
    } else if (choice < 7) {
      limiter_->shrink_to_fit();
    } else if (!has_keys_from_before_step()) {
      step_back(below(2) == 0 ? -traffic_.step_back() : Duration{24h});
    }
  }

  /// Whether a key that had expired was dropped before the step is up to the table, so for keys
  /// that were in use only bounds are checked. All others must be exactly as if nothing had
  /// happened.
  void step_back(Duration length) {
    if (length > 1h) clock_.advance(length);
    for (Id key = 0; key < keys_.size(); ++key) {
      if (!keys_[key].is_touched) continue;
      keys_[key].most_wait = length + longest_life;
      keys_[key].least_usage = model_.limiter(key).used();
      model_.reset(key);
    }
    step_time_ = (clock_.now() - length).time_since_epoch();
    clock_.set(step_time_);
  }

  void visit_key_in_use_at_step_back(Id key) {
    EXPECT_LE(limiter_->peek(key, 0).reset_after, keys_[key].most_wait);
    if (clock_.now().time_since_epoch() == step_time_) {
      EXPECT_GE(limiter_->used(key), std::min<Cost>(keys_[key].least_usage, 1));
    }
    reset(key);
  }

  [[nodiscard]] bool has_keys_from_before_step() const {
    return std::any_of(keys_.begin(), keys_.end(),
                       [](const KeyNotes& key) { return key.most_wait != 0s; });
  }

  bool has_room_for_sure() { return limiter_->size() < options_.max_keys; }

  LimiterType type_;
  WalkCounts& counts_;
  Traffic traffic_;
  TableOptions options_;
  ManualClock clock_;
  std::vector<KeyNotes> keys_;
  TableModel model_;
  std::unique_ptr<KeyedHandle> limiter_;
  std::vector<Held> held_;
  Duration last_wait_{};
  Duration step_time_{};
};

using MixedFeatures = KeyedFixture;
INSTANTIATE_TEST_SUITE_P(Every, MixedFeatures, ::testing::ValuesIn(every_keyed_type()),
                         KeyedFixture::name);

TEST_P(MixedFeatures, DecideAsTheModelOfATableDoes) {
  constexpr int steps_per_walk = 2000;
  const char* wanted = std::getenv("SLUICE_WALKS");  // NOLINT(concurrency-mt-unsafe)
  const std::uint64_t walks = wanted != nullptr ? std::stoull(wanted) : 12;
  WalkCounts counts;
  for (std::uint64_t walk_number = 0; walk_number < walks; ++walk_number) {
    const std::uint64_t seed = walk_number * 7 + static_cast<std::uint64_t>(kind());
    MixedWalk walk{GetParam(), seed, counts};
    for (int index = 0; index < steps_per_walk; ++index) {
      walk.step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << index;
    }
  }
  EXPECT_GT(counts.without_place, 500);
  EXPECT_GT(counts.refunds, 100);
  EXPECT_GT(counts.after_step_back, 20);
}

}  // namespace
}  // namespace sluice::testing
