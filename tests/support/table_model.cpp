#include "support/table_model.hpp"

#include <algorithm>

namespace sluice::testing {

TableModel::TableModel(const Rule& rule, const TableOptions& options, std::size_t key_count,
                       const ManualClock& clock)
    : default_rule_{rule}, options_{options}, clock_{clock}, keys_(key_count) {
  const LimiterType type{rule.kind, LockKind::none, true};
  overflow_ = make_limiter(type, rule, clock);
  for (Key& key : keys_) {
    key.limiter = make_limiter(type, rule, clock);
  }
}

bool TableModel::is_live(Id key) const {
  return limiter(key).peek(0).reset_after.count() != 0;
}

Duration TableModel::wait_for_place(Id key) const {
  if (keys_[key].holds_place_until > now()) return {};
  std::size_t taken = 0;
  Duration first_free = never;
  for (const Key& other : keys_) {
    if (other.holds_place_until <= now()) continue;
    ++taken;
    first_free = std::min(first_free, other.holds_place_until);
  }
  return taken < options_.max_keys ? Duration{} : first_free - now();
}

TableModel::Seat TableModel::take_seat(Id key, const OwnRule& rule) {
  if (const Duration wait = wait_for_place(key); wait.count() != 0) {
    return {options_.when_full == WhenFull::share ? overflow_.get() : nullptr, wait};
  }
  keys_[key].own_rule = rule;
  limiter(key).reconfigure(rule.value_or(default_rule_));
  return {&limiter(key), {}};
}

void TableModel::note_change(Id key) {
  const Duration life = limiter(key).peek(0).reset_after;
  const Duration end = now() + life + options_.keep_idle;
  Duration& until = keys_[key].holds_place_until;
  until = life.count() != 0 ? end : std::min(until, end);
}

void TableModel::reset(Id key) {
  limiter(key).reset();
  keys_[key].holds_place_until = Duration::min();
}

void TableModel::reconfigure(const Rule& rule) {
  default_rule_ = rule;
  overflow_->reconfigure(rule);
  for (Id key = 0; key < keys_.size(); ++key) {
    if (own_rule(key)) continue;
    limiter(key).reconfigure(rule);
    note_change(key);
  }
}

}  // namespace sluice::testing
