#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <sluice/base/compiler.hpp>
#include <sluice/clock/detail/runtime_clock.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/policy/detail/key_locks.hpp>

namespace sluice::detail {

/// The short way for the usual request in memory: every limit is a plain rate, knows the key, and
/// has room. It finds each key once, and holds it while it goes on to the next: by its slot, or in
/// a closed shard by that one's lock. All checks go in the policy's order, so none waits for
/// another in a circle. The charges are made on the way back, all at the time read for the first
/// key.
///
/// It takes none of the `KeyLocks`, but must not come between the look and the charge of a check
/// that has. So it gives up if it finds a key's lock taken. A check that takes the lock after that
/// has to wait for the key before it can look.
template <class Store>
class ChargeAtOnce {
 public:
  /// False if it has changed nothing, and the request has to go the long way.
  static bool run(Check& check, const KeyLocks& locks) {
    if (check.limits.size() > most_limits || !std::ranges::all_of(check.limits, is_plain_rate)) {
      return false;
    }
    ChargeAtOnce charge{check, locks};
    for (std::size_t index = 0; index < check.limits.size(); ++index) {
      charge.hashes_[index] = charge.table_of(index).hash_of(check.limits[index].key);
      charge.table_of(index).prefetch(charge.hashes_[index]);
    }
    const RuntimeClock::Pause pause;
    return charge.charge_from(0);
  }

 private:
  /// Each takes room on the stack.
  static constexpr std::size_t most_limits = 16;

  /// Acquires one limit if the later ones can be charged.
  struct Step {
    using Outcome = Verdict;
    static constexpr OperationKind kind = OperationKind::acquire;

    template <class A>
    SLUICE_INLINE Verdict run(Account<A>& account) const {
      AppliedLimit& applied = charge.check_.limits[index];
      if (charge.locks_.is_taken(charge.hashes_[index]) ||
          remaining(account.rule, account.state, account.now) < applied.cost ||
          !charge.charge_from(index + 1)) {
        return Verdict::denied;
      }
      applied.decision = Acquire<Cost>{applied.cost}.run(account);
      return Verdict::admitted;
    }

    const ChargeAtOnce& charge;
    std::size_t index;
  };

  ChargeAtOnce(Check& check, const KeyLocks& locks) noexcept : check_{check}, locks_{locks} {}

  static bool is_plain_rate(const AppliedLimit& applied) noexcept {
    const PolicyLimit& limit = *applied.limit;
    return limit.rate && !limit.shadow && limit.count == Counted::all && applied.cost > 0 &&
           applied.own_rate == nullptr;
  }

  [[nodiscard]] SLUICE_NOINLINE bool charge_from(std::size_t index) const {
    if (index == check_.limits.size()) return true;
    return table_of(index).run_if_plain(Step{*this, index}, hashes_[index],
                                        check_.limits[index].key) == Verdict::admitted;
  }

  [[nodiscard]] auto& table_of(std::size_t index) const noexcept {
    return Store::limiter_in(check_.table_of(check_.limits[index])).table();
  }

  Check& check_;
  const KeyLocks& locks_;
  std::array<std::uint64_t, most_limits> hashes_;
};

}  // namespace sluice::detail
