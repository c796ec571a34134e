#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/core/detail/permit_ledger.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The wait from `now` until `end`, which may be past or `never`.
constexpr Duration time_until(Duration end, Duration now) noexcept {
  if (now >= end) [[likely]] {
    return {};
  }
  return end == never ? never : saturating_subtract(end, now);
}

/// What makes a caller wait besides its rule. On the fast path both are 0, and the code folds away.
struct Delay {
  /// How long a block still lasts.
  Duration block{};
  /// How far ahead of a clock that stepped back the call is judged. Waits are that much longer.
  Duration lag{};
};

/// What a limit needs beyond its algorithm's state once it has a block, permits or a new rule.
template <class A>
struct ExtendedState {
  using Ledgers = std::array<PermitLedger, limit_count<A>>;

  Duration blocked_until = Duration::min();
  /// The latest time of any change. Refunds and changes of rule are made at this time if the clock
  /// has stepped back, because a bucket would take the step for debt and rescale or refund it.
  Duration changed_at = Duration::min();
  /// The time of the last refund or change of rule. Both erase the stamps by which an algorithm
  /// notices an earlier reading, so later calls are judged no earlier than this.
  Duration judged_from = Duration::min();
  /// Null until the first permit.
  std::unique_ptr<Ledgers> ledgers{};

  void move_back(Duration from, Duration to) noexcept {
    for (Duration* time : {&blocked_until, &changed_at, &judged_from}) {
      if (*time != never) *time = moved_back(*time, from, to);
    }
  }

  [[nodiscard]] bool has_permits() const noexcept {
    const auto is_empty = [](const PermitLedger& ledger) { return ledger.empty(); };
    return ledgers && !std::all_of(ledgers->begin(), ledgers->end(), is_empty);
  }

  [[nodiscard]] std::size_t heap_bytes() const noexcept {
    std::size_t bytes = 0;
    for (std::size_t index = 0; ledgers && index < limit_count<A>; ++index) {
      bytes += sizeof(PermitLedger) + (*ledgers)[index].heap_bytes();
    }
    return bytes;
  }
};

/// Whether no limit of the rule is too small ever to admit its part of `amount`.
template <class A, class Amount>
SLUICE_INLINE constexpr bool is_within_capacity(const A& rule, const Amount& amount) {
  if constexpr (SeveralLimits<A>) {
    bool fits = true;
    for_each_rule(rule, [&](const auto& limit, std::size_t index) {
      fits = fits && cost_at(amount, index) <= limit.capacity();
    });
    return fits;
  } else {
    return cost_at(amount, 0) <= rule.capacity();
  }
}

/// A view of one limit's rule, usage, block and permits at one time: what a store hands to an
/// operation. It is valid only during that operation.
template <class A, class State = typename A::State>
struct Account {
  const A& rule;
  State& state;
  Duration now;
  Delay delay{};
  /// Null on the fast path, and in a store that has no permits.
  ExtendedState<A>* extended = nullptr;
  /// The serial number that a new permit would get.
  std::uint64_t next_permit = 0;
  /// Tells the store that the operation has added usage.
  bool is_charged = false;

  /// Charges a positive amount if no block is in force and every limit has room.
  template <class Amount>
  SLUICE_INLINE constexpr bool try_charge(const Amount& amount) {
    if (delay.block.count() != 0 || !is_within_capacity(rule, amount)) return false;
    observe_depths();
    if (!rule.try_charge(state, now, amount)) return false;
    note_charge(amount);
    return true;
  }

  /// Charges whatever the rule says, until a limit's usage is `ceiling`.
  template <class Amount>
  constexpr void charge(const Amount& amount, Cost ceiling) {
    reserve_for_later_limits(rule, state, now, amount);
    observe_depths();
    Costs<limit_count<A>> charged;
    for_each_limit(rule, state, [&](const auto& limit, auto& part, std::size_t index) {
      const Cost room = ceiling - limit.used(part, now);
      charged[index] = std::max<Cost>(std::min(cost_at(amount, index), room), 0);
      if (charged[index] > 0) limit.charge(part, now, charged[index]);
    });
    if (sign_of(charged) > 0) note_charge(charged);
  }

  /// Calls `visit(ledger, limit, its state, index)` for each limit, if there are ledgers.
  template <class Visit>
  SLUICE_INLINE constexpr void for_each_ledger(Visit visit) {
    if (extended == nullptr || !extended->ledgers) return;
    for_each_limit(rule, state, [&](const auto& limit, auto& part, auto index) {
      visit((*extended->ledgers)[index], limit, part, index);
    });
  }

  SLUICE_INLINE constexpr void observe_depths() {
    for_each_ledger([&](auto& ledger, const auto& limit, const auto& part, std::size_t) {
      ledger.observe(depth(limit, part, now));
    });
  }

 private:
  template <class Amount>
  SLUICE_INLINE constexpr void note_charge(const Amount& amount) {
    is_charged = true;
    for_each_ledger([&](auto& ledger, const auto&, const auto&, std::size_t index) {
      ledger.add_charge(cost_at(amount, index));
    });
  }
};

/// The account of a state that has an extended state, when the clock reads `reading`.
template <class A>
Account<A> open_account(const A& rule, typename A::State& state, ExtendedState<A>& extended,
                        Duration reading, std::uint64_t next_permit = 0) noexcept {
  const Duration now = std::max(reading, extended.judged_from);
  const Delay delay{time_until(extended.blocked_until, now), saturating_subtract(now, reading)};
  return {rule, state, now, delay, &extended, next_permit};
}

}  // namespace sluice::detail
