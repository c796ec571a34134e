#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/core/detail/account.hpp>
#include <sluice/core/detail/outcome.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

// What each call of a limiter means, written once for all stores. An operation holds the call's
// arguments, and has:
//
//   Outcome             the type that it returns
//   kind, amount        all that a store needs to know of it
//   run(account)        does it, as if no other thread existed
//   outcome(summary)    reads its outcome where it could not be run on an account
namespace sluice::detail {

/// The order matters: the concepts below take ranges of it, and `ScriptCommand` follows it.
enum class OperationKind { read, acquire, acquire_up_to, reserve, charge, settle, block, release };

/// Whether an operation can do without an `ExtendedState`, and so can take a store's fast path.
template <class Operation>
concept PlainOperation = Operation::kind <= OperationKind::acquire_up_to;

/// Whether an operation moves a key to the call's rule. The others leave a key under its own.
template <class Operation>
concept SetsRule =
    Operation::kind != OperationKind::read&& Operation::kind <= OperationKind::charge;

/// False if the operation is all or nothing, and its amount is one that the rule never admits.
template <class Operation, class A>
constexpr bool has_valid_amount(const Operation& operation, const A& rule) {
  using enum OperationKind;
  const OperationKind kind = Operation::kind;
  if (kind != read && kind != acquire && kind != reserve) return true;
  return sign_of(operation.amount) >= 0 && is_within_capacity(rule, operation.amount);
}

/// What `Acquire` would answer, for any amount, without the charge.
template <class Amount>
struct Peek {
  using Outcome = Decision;
  static constexpr OperationKind kind = OperationKind::read;

  Amount amount;

  template <class A, class State>
  SLUICE_INLINE constexpr Decision run(const Account<A, State>& account) const {
    Decision decision;
    if constexpr (SeveralLimits<A>) {
      decision = binding(preview_limits(account.rule, account.state, account.now, amount));
    } else {
      preview_limit(decision, account.rule, account.state, account.now, amount);
    }
    apply_delay(decision, account.delay, sign_of(amount) != 0);
    return decision;
  }

  template <std::size_t count>
  [[nodiscard]] Decision outcome(const Summary<count>& summary) const {
    Decision decision = binding(summary.limits);
    apply_delay(decision, summary.delay, sign_of(amount) != 0);
    return decision;
  }
};

/// How each limit stands, were it alone.
template <std::size_t count>
struct PeekEach {
  using Outcome = std::array<Decision, count>;
  static constexpr OperationKind kind = OperationKind::read;
  static constexpr Cost amount = 0;

  template <class A, class State>
  static constexpr Outcome run(const Account<A, State>& account) {
    return outcome(
        {preview_limits(account.rule, account.state, account.now, amount), account.delay});
  }

  static constexpr Outcome outcome(Summary<count> summary) {
    for (Decision& decision : summary.limits) {
      apply_delay(decision, summary.delay, false);
    }
    return summary.limits;
  }
};

/// What counts under each limit.
template <std::size_t count>
struct UsedEach {
  using Outcome = std::array<Cost, count>;
  static constexpr OperationKind kind = OperationKind::read;
  static constexpr Cost amount = 0;

  template <class A, class State>
  static constexpr Outcome run(const Account<A, State>& account) {
    Outcome used{};
    for_each_limit(account.rule, account.state,
                   [&](const auto& limit, const auto& part, std::size_t index) {
                     used[index] = limit.used(part, account.now);
                   });
    return used;
  }

  static Outcome outcome(const Summary<count>& summary) { return summary.used_each; }
};

/// What counts and what is left, as a call of this amount would find them. The amount matters
/// because a store's fallback answers for a cost of 1 where it would not for a cost of 0.
struct ReadUsage {
  using Outcome = Usage;
  static constexpr OperationKind kind = OperationKind::read;

  Cost amount;

  template <class A, class State>
  static constexpr Usage run(const Account<A, State>& account) {
    const Cost used = account.rule.used(account.state, account.now);
    const Cost left = std::max<Cost>(account.rule.capacity() - used, 0);
    return {used, account.delay.block.count() == 0 ? left : 0};
  }

  template <std::size_t count>
  static Usage outcome(const Summary<count>& summary) {
    Cost left = max_cost;
    for (const Decision& limit : PeekEach<count>::outcome(summary)) {
      left = std::min(left, limit.remaining);
    }
    return {summary.used, left};
  }
};

inline constexpr ReadUsage read_used{0};
inline constexpr ReadUsage read_remaining{1};

/// Charges all of a positive amount or nothing, and computes only the verdict.
template <class Amount>
struct Admit {
  using Outcome = Verdict;
  static constexpr OperationKind kind = OperationKind::acquire;

  Amount amount;

  template <class A, class State>
  SLUICE_INLINE constexpr Verdict run(Account<A, State>& account) const {
    return Verdict{account.try_charge(amount)};
  }

  template <std::size_t count>
  [[nodiscard]] Verdict outcome(const Summary<count>& summary) const {
    return Verdict{Peek<Amount>{amount}.outcome(summary).allowed};
  }
};

/// `Admit` at the caller's own time.
template <class Amount>
struct AdmitAt : Admit<Amount> {
  Duration time;
};

template <class Operation>
concept HasOwnTime = requires(const Operation& operation) {
  operation.time;
};

/// Whether an operation has left the clock's reading in a state, so that a much earlier one shows
/// that the clock was set back. A caller's own time says nothing of the clock.
template <class Operation>
constexpr bool leaves_reading(bool is_charged) noexcept {
  using enum OperationKind;
  return !HasOwnTime<Operation> &&
         (is_charged || Operation::kind == block || Operation::kind == settle);
}

/// The time at which a store runs an operation. The clock is read only if the caller gave none.
template <class Operation, class C>
SLUICE_INLINE Duration time_of(const Operation& operation, C& clock) {
  if constexpr (HasOwnTime<Operation>) {
    return operation.time;
  } else {
    return read_clock(clock);
  }
}

/// As `Admit`, and says why, what is left, and when to retry.
template <class Amount>
struct Acquire {
  using Outcome = Decision;
  static constexpr OperationKind kind = OperationKind::acquire;

  Amount amount;

  template <class A, class State>
  SLUICE_INLINE constexpr Decision run(Account<A, State>& account) const {
    if (!account.try_charge(amount)) return Peek<Amount>{amount}.run(account);
    tidy(account.rule, account.state, account.now);
    return Peek<Cost>{0}.run(account);
  }

  template <std::size_t count>
  [[nodiscard]] Decision outcome(const Summary<count>& summary) const {
    return Peek<Amount>{amount}.outcome(summary);
  }
};

/// Charges as much of a positive cost as fits.
struct AcquireUpTo {
  using Outcome = Granted;
  static constexpr OperationKind kind = OperationKind::acquire_up_to;

  Cost amount;

  template <class A, class State>
  constexpr Granted run(Account<A, State>& account) const {
    const Cost cost = std::min(amount, remaining(account.rule, account.state, account.now));
    return {cost > 0 && account.try_charge(cost) ? cost : 0};
  }

  template <std::size_t count>
  static Granted outcome(const Summary<count>& summary) {
    return {summary.granted};
  }
};

/// As `Acquire`, and enters the charge in the ledgers, so that `Settle` can correct it.
template <class Amount, std::size_t count>
struct Reserve {
  using Outcome = Reserved<count>;
  static constexpr OperationKind kind = OperationKind::reserve;

  Amount amount;

  template <class A>
  Outcome run(Account<A>& account) const {
    // All that can throw comes before the charge.
    auto& ledgers = account.extended->ledgers;
    if (!ledgers) ledgers = std::make_unique<typename ExtendedState<A>::Ledgers>();
    account.for_each_ledger([](auto& ledger, const auto&...) { ledger.reserve_one(); });

    Outcome reserved{Acquire<Amount>{amount}.run(account), {}};
    account.for_each_ledger([&](auto& ledger, const auto& limit, auto& part, std::size_t index) {
      if (!reserved.decision || cost_at(amount, index) == 0) return;
      reserved.receipt.tickets[index].serial = account.next_permit;
      ledger.open(account.next_permit, cost_at(amount, index), depth(limit, part, account.now));
    });
    return reserved;
  }

  [[nodiscard]] Outcome outcome(const Summary<count>& summary) const {
    return {Peek<Amount>{amount}.outcome(summary), summary.receipt};
  }
};

/// The base of the operations whose outcome is only whether they were recorded.
struct ChangeOperation {
  using Outcome = Change;

  template <std::size_t count>
  static Change outcome(const Summary<count>& summary) {
    return summary.change;
  }
};

/// Counts a positive amount even past the limit, until a limit's usage is `ceiling`.
template <class Amount>
struct Charge : ChangeOperation {
  static constexpr OperationKind kind = OperationKind::charge;

  Amount amount;
  Cost ceiling;

  template <class A, class State>
  constexpr Change run(Account<A, State>& account) const {
    account.charge(amount, ceiling);
    return Change::recorded;
  }
};

/// Ends a permit at its actual cost `amount`, which is not negative.
template <class Amount, std::size_t count>
struct Settle : ChangeOperation {
  static constexpr OperationKind kind = OperationKind::settle;

  Amount amount;
  Amount reserved;
  Receipt<count> receipt;

  template <class A>
  Change run(Account<A>& account) const {
    // The excess is charged first, because only that can throw.
    Costs<count> excess;
    for (std::size_t index = 0; index < count; ++index) {
      excess[index] = std::max<Cost>(cost_at(amount, index) - cost_at(reserved, index), 0);
    }
    if (sign_of(excess) > 0) account.charge(excess, max_usage);

    const Duration now = std::max(account.now, account.extended->changed_at);
    account.for_each_ledger([&](auto& ledger, const auto& limit, auto& part, std::size_t index) {
      const auto give_back = [&](const Refund& refund) {
        const bool is_returned = limit.refund(part, now, refund);
        if (is_returned) account.extended->judged_from = account.extended->changed_at = now;
        return is_returned;
      };
      const Cost kept = cost_at(amount, index);
      if (kept < cost_at(reserved, index)) ledger.observe(depth(limit, part, now));
      ledger.close(receipt.tickets[index].serial, kept, limit.window(), give_back);
    });
    return Change::recorded;
  }
};

/// Ends a permit that was dropped. Its charge stands.
template <std::size_t count>
struct Release : ChangeOperation {
  static constexpr OperationKind kind = OperationKind::release;
  static constexpr Cost amount = 0;

  Receipt<count> receipt;

  template <class A>
  Change run(Account<A>& account) const {
    account.for_each_ledger([&](auto& ledger, const auto&, const auto&, std::size_t index) {
      ledger.close_without_refund(receipt.tickets[index].serial);
    });
    return Change::recorded;
  }
};

/// Denies every cost above 0 for a positive length of time. It never shortens a block.
struct Block : ChangeOperation {
  static constexpr OperationKind kind = OperationKind::block;
  static constexpr Cost amount = 0;

  Duration length;

  [[nodiscard]] constexpr Duration end(Duration now) const noexcept {
    return length == never ? never : saturating_add(now, length);
  }

  template <class A>
  Change run(Account<A>& account) const noexcept {
    account.extended->blocked_until = std::max(account.extended->blocked_until, end(account.now));
    return Change::recorded;
  }
};

/// The outcome of an operation that has no state to run on. It is judged as for a fresh key that is
/// blocked for `denied_for`, which may be 0, and nothing is counted.
template <class Operation, class A>
typename Operation::Outcome uncounted_outcome(const Operation& operation, const A& rule,
                                              Duration denied_for) {
  // Static, because GCC warns of a local variant's unused alternative as uninitialized.
  static const typename A::State fresh{};
  Summary<limit_count<A>> summary{preview_limits(rule, fresh, {}, operation.amount), {denied_for}};
  if (denied_for.count() == 0) {
    summary.granted = std::min(cost_at(operation.amount, 0), rule.capacity());
  }
  return operation.outcome(summary);
}

}  // namespace sluice::detail
