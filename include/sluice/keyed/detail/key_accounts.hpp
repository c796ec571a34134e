#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/scope_exit.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/core/detail/account.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/core/detail/rule_change.hpp>
#include <sluice/keyed/detail/key_records.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// A key's state and marks, in its slot or on their way there, and what an update did to them.
template <class A>
struct KeyState {
  typename A::State& state;
  KeyMarks& marks;
  bool is_charged = false;
  /// Something other than a charge has changed when the key can be dropped.
  bool has_new_drop_time = false;
};

/// Runs an operation on a key whose marks are plain. `is_charged` is set even if it throws.
template <class Operation, class Rule>
SLUICE_INLINE typename Operation::Outcome run_plain(const Operation& operation, const Rule& rule,
                                                    typename Rule::State& state, Duration now,
                                                    bool& is_charged) {
  if constexpr (requires { Rule::as_default(rule, state); }) {
    if (const auto [chosen, own] = Rule::as_default(rule, state); chosen != nullptr) {
      return run_plain(operation, *chosen, *own, now, is_charged);
    }
  }
  Account<Rule> account{rule, state, now};
  const ScopeExit tell{[&] { is_charged = account.is_charged; }};
  return operation.run(account);
}

/// Runs operations on the keys of one shard, each under the right rule. It knows nothing of where
/// keys lie. A key has a record only while it needs one: for a rule other than the limiter's, a
/// block, open permits, usage past its limit, or a clock that has stepped back.
template <class A>
class KeyAccounts {
 public:
  /// Permits get serial numbers above `last_serial`.
  KeyAccounts(const A& rule, Duration keep_idle, std::uint64_t last_serial = 0)
      : default_rule_{rule}, keep_idle_{keep_idle}, last_serial_{last_serial} {}

  [[nodiscard]] const A& default_rule() const noexcept { return default_rule_; }
  [[nodiscard]] KeyRecords<A>& records() noexcept { return records_; }

  /// The key's account under the rule that it has. Only for reading.
  [[nodiscard]] Account<A> view(const KeyState<A>& key, Duration reading) noexcept {
    KeyRecord<A>* record = records_.find(key.marks);
    if (record == nullptr) return {default_rule_, key.state, reading};
    return open_account(record->rule, key.state, record->extended, reading);
  }

  /// How long the key is live: something counts against it, or it is blocked.
  [[nodiscard]] Duration time_to_live(const KeyState<A>& key, Duration reading) noexcept {
    const Account<A> account = view(key, reading);
    const Duration left =
        std::max(time_until_fresh(account.rule, key.state, account.now), account.delay.block);
    return left.count() == 0 ? left : saturating_add(left, account.delay.lag);
  }

  void set_keep_idle(Duration length) noexcept { keep_idle_ = length; }

  /// How long the key keeps its place: for `keep_idle` longer than it is live.
  [[nodiscard]] Duration time_to_drop(const KeyState<A>& key, Duration reading) noexcept {
    const KeyRecord<A>* record = records_.find(key.marks);
    return std::max(time_to_live(key, saturating_subtract(reading, keep_idle_)),
                    record != nullptr ? time_until(record->kept_until, reading) : Duration{});
  }

  template <class Operation>
  SLUICE_NOINLINE typename Operation::Outcome read(const KeyState<A>& key,
                                                   const Operation& operation, const A* own_rule,
                                                   Duration reading) {
    Account<A> account = view(key, reading);
    if constexpr (AdjustableAlgorithm<A>) {
      const A& rule = own_rule != nullptr ? *own_rule : default_rule_;
      if (!(rule == account.rule)) {
        ExtendedState<A> implied{.changed_at = implied_time(account.rule, key, reading)};
        if (account.extended == nullptr) account.extended = &implied;
        CopyUnderRule<A> copy{account, rule, operation.amount, reading};
        return operation.run(open_account(rule, copy.state, copy.extended, reading));
      }
    }
    return operation.run(account);
  }

  template <class Operation>
  SLUICE_NOINLINE typename Operation::Outcome update(KeyState<A>& key, const Operation& operation,
                                                     const A* own_rule, Duration reading) {
    const A& rule = own_rule != nullptr ? *own_rule : default_rule_;
    if constexpr (PlainOperation<Operation>) {
      if (key.marks.record == 0 && is_default(rule)) {
        if (has_valid_amount(operation, rule)) key.marks.has_own_rule = own_rule != nullptr;
        return run(key, operation, {default_rule_, key.state, reading});
      }
    }
    KeyRecord<A>& record = record_of(key, default_rule_, reading);
    const ScopeExit finish{
        [&, drop_time = idle_drop_time(key, reading)] { tidy_up(key, drop_time, reading); }};
    record.extended.changed_at = std::max(record.extended.changed_at, reading);
    key.has_new_drop_time = !SetsRule<Operation>;

    if constexpr (AdjustableAlgorithm<A>) {
      if (SetsRule<Operation> || time_to_live(key, reading).count() == 0) {
        if (!(rule == record.rule) && keeps_rule_if_denied(key, operation, rule, reading)) {
          // Try it on a copy. Only if that is charged does the key move.
          CopyUnderRule<A> copy{view(key, reading), rule, operation.amount, reading};
          Account<A> trial = open_account(rule, copy.state, copy.extended, reading);
          const typename Operation::Outcome outcome = operation.run(trial);
          if (!trial.is_charged) return outcome;
        }
        if (!(rule == record.rule)) move_to_rule(key, record, rule, reading);
        if (has_valid_amount(operation, rule)) key.marks.has_own_rule = own_rule != nullptr;
      }
    }
    return run(key, operation,
               open_account(record.rule, key.state, record.extended, reading, ++last_serial_));
  }

  /// Follows a clock that was set back to `reading`. The key last changed no later than `latest`.
  void move_back(const KeyState<A>& key, Duration latest, Duration reading) {
    KeyRecord<A>* record = records_.find(key.marks);
    const Duration from =
        std::min(latest, record != nullptr ? record->extended.changed_at
                                           : newest_time(default_rule_, key.state));
    if (!is_set_back(from, reading)) return;
    detail::move_back(record != nullptr ? record->rule : default_rule_, key.state, from, reading);
    if (record == nullptr) return;
    record->extended.move_back(from, reading);
    record->kept_until = moved_back(record->kept_until, from, reading);
  }

  /// Gives a record to each key whose own rule equals the limiter's, ahead of a change to that.
  /// It changes no key's rule, and is the only part of `reconfigure` that can throw.
  template <class Table>
  void record_own_rules(Table& table, Duration reading) {
    table.for_each([&](auto& entry) {
      if (entry.marks.has_own_rule) record_of({entry.state, entry.marks}, default_rule_, reading);
    });
  }

  /// Makes `rule` the limiter's, and moves to it every key of the table that has none of its own.
  template <class Table>
  SLUICE_NOINLINE void reconfigure(Table& table, const A& rule, Duration reading) {
    record_own_rules(table, reading);
    const A old = std::exchange(default_rule_, rule);
    table.for_each([&](auto& entry) {
      KeyState<A> key{entry.state, entry.marks};
      if (key.marks.has_own_rule) return;
      if (!try_quietly([&] { record_of(key, old, reading); })) {
        return rule.adopt(key.state, old, reading);  // Out of memory. The usage still carries over.
      }
      KeyRecord<A>& record = *records_.find(key.marks);
      const Duration drop_time = idle_drop_time(key, reading);
      change_rule(old, rule, key.state, record.extended, reading);
      record.rule = rule;
      tidy_up(key, drop_time, reading);
    });
  }

  [[nodiscard]] bool is_default(const A& rule) const {
    if constexpr (AdjustableAlgorithm<A>) {
      return &rule == &default_rule_ || rule == default_rule_;
    } else {
      return true;
    }
  }

 private:
  template <class Operation>
  static typename Operation::Outcome run(KeyState<A>& key, const Operation& operation,
                                         Account<A> account) {
    const typename Operation::Outcome outcome = operation.run(account);
    key.is_charged = account.is_charged;
    if (key.is_charged) key.marks.is_postponed = false;
    return outcome;
  }

  /// A key without a record has never been past its limit. If it seems to be, the clock has stepped
  /// back, and this is the earliest time at which its state can have been written.
  static Duration implied_time(const A& rule, const KeyState<A>& key, Duration reading) {
    if (rule.used(key.state, reading) <= rule.capacity()) return reading;
    return saturating_add(reading, rule.wait(key.state, reading, 0));
  }

  /// The key's record. If it had none, its state is under `rule`.
  KeyRecord<A>& record_of(const KeyState<A>& key, const A& rule, Duration reading) {
    if (KeyRecord<A>* record = records_.find(key.marks)) return *record;
    return records_.attach(key.marks, {rule, {.changed_at = implied_time(rule, key, reading)}});
  }

  /// Even a denial moves a key to the call's rule, so that its `retry_after` comes true. But a move
  /// rounds usage up, so denials under two rules by turns could keep a key alive for ever. Hence
  /// they may put off its expiry only once between charges. An invalid cost moves nothing.
  template <class Operation>
  bool keeps_rule_if_denied(const KeyState<A>& key, const Operation& operation, const A& rule,
                            Duration reading) {
    if (!has_valid_amount(operation, rule)) return true;
    if (!key.marks.is_postponed) return false;
    const Account<A> account = view(key, reading);
    const CopyUnderRule<A> copy{account, rule, operation.amount, reading};
    const Duration now = account.extended->changed_at;
    return time_until_fresh(rule, copy.state, now) > time_until_fresh(account.rule, key.state, now);
  }

  static void move_to_rule(KeyState<A>& key, KeyRecord<A>& record, const A& rule,
                           Duration reading) {
    const Duration now = record.extended.changed_at;
    const Duration old_life = time_until_fresh(record.rule, key.state, now);
    change_rule(record.rule, rule, key.state, record.extended, reading);
    record.rule = rule;
    record.extended.changed_at = std::max(record.extended.changed_at, reading);
    if (time_until_fresh(rule, key.state, now) > old_life) key.marks.is_postponed = true;
    key.has_new_drop_time = true;
  }

  /// When the key would lose its place if all its usage went now.
  Duration idle_drop_time(const KeyState<A>& key, Duration reading) noexcept {
    if (keep_idle_.count() == 0) return Duration::min();
    return saturating_add(reading, std::min(time_to_drop(key, reading), keep_idle_));
  }

  /// Clears a key that is no longer live, so that it is judged as a new one whatever the clock does
  /// next, and takes away a record that is no longer needed.
  void tidy_up(KeyState<A>& key, Duration drop_time, Duration reading) noexcept {
    KeyRecord<A>& record = *records_.find(key.marks);
    if (!key.is_charged && time_to_live(key, reading).count() == 0) {
      key.state = typename A::State{};
      key.marks.has_own_rule = key.marks.is_postponed = false;
      record = {default_rule_, {}, drop_time};
    }
    const ExtendedState<A>& extended = record.extended;
    const bool is_needed =
        !is_default(record.rule) || extended.has_permits() ||
        reading < std::max({extended.blocked_until, extended.changed_at, record.kept_until}) ||
        record.rule.used(key.state, reading) > record.rule.capacity();
    if (!is_needed) records_.detach(key.marks);
  }

  A default_rule_;
  Duration keep_idle_;
  KeyRecords<A> records_;
  std::uint64_t last_serial_;
};

}  // namespace sluice::detail
