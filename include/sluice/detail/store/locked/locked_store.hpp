#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/account.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/detail/operation/rule_change.hpp>
#include <sluice/detail/store/clock_pairing.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The `Store` of one limit behind a lock. It reads the clock under the lock, so that time spent
/// waiting for it cannot make the reading stale. `C` may be a reference to another store's clock.
template <class A, class C, class L>
class LockedStore {
 public:
  using Algorithm = A;

  static constexpr bool never_throws = false;
  static constexpr Cost usage_ceiling = max_usage;

  constexpr LockedStore(const A& rule, C clock)
      : rule_{paired_with<C>(rule)}, clock_{std::forward<C>(clock)} {
    prepare(rule_, state_);
  }

  template <class Operation>
  SLUICE_INLINE typename Operation::Outcome run(const Operation& operation, const A* /*own_rule*/) {
    const std::lock_guard guard{lock_};
    const Duration reading = read_clock(clock_);
    if constexpr (Operation::kind != OperationKind::read) {
      extended_.latest_time = std::max(extended_.latest_time, reading);
    }
    if constexpr (PlainOperation<Operation>) {
      if (reading > extended_matters_until_) [[likely]] {
        Account<A> account{rule_, state_, reading};
        return operation.run(account);
      }
    }
    return run_extended(operation, reading);
  }

  void reconfigure(const A& rule) {
    const std::lock_guard guard{lock_};
    if (paired_with<C>(rule) == rule_) return;
    change_rule(rule_, rule, state_, extended_, read_clock(clock_));
    rule_ = rule;
    review_extended();
    prepare(rule_, state_);
  }

  void reset() {
    typename A::State fresh{};
    const std::lock_guard guard{lock_};
    prepare(rule_, fresh);
    state_ = std::move(fresh);
    extended_ = {};
    review_extended();
  }

  [[nodiscard]] A rule() {
    const std::lock_guard guard{lock_};
    return rule_;
  }

  [[nodiscard]] constexpr C& clock() noexcept { return clock_; }

  [[nodiscard]] std::size_t state_bytes() {
    const std::lock_guard guard{lock_};
    return sizeof(state_) + heap_bytes<A>(state_) + extended_.heap_bytes();
  }

 private:
  template <class Operation>
  SLUICE_NOINLINE typename Operation::Outcome run_extended(Operation operation, Duration reading) {
    Account<A> account = open_account(rule_, state_, extended_, reading, ++last_permit_);
    typename Operation::Outcome outcome = operation.run(account);
    review_extended();
    return outcome;
  }

  void review_extended() noexcept {
    extended_matters_until_ = extended_.has_permits()
                                  ? never
                                  : std::max(extended_.blocked_until, extended_.earliest_time);
  }

  SLUICE_NO_UNIQUE_ADDRESS L lock_{};
  typename A::State state_{};
  /// A later reading takes the fast path, so blocks and permits cost `allow()` one comparison.
  Duration extended_matters_until_ = Duration::min();
  ExtendedState<A> extended_;
  A rule_;
  std::uint64_t last_permit_ = 0;
  SLUICE_NO_UNIQUE_ADDRESS C clock_;
};

}  // namespace sluice::detail
