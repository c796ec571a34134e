#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <type_traits>
#include <utility>

#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/scope_exit.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/core/detail/account.hpp>
#include <sluice/core/detail/clock_pairing.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/core/detail/rule_change.hpp>
#include <sluice/core/locked/denied_until.hpp>
#include <sluice/core/locked/open_batch.hpp>
#include <sluice/lock/no_lock.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The `Store` of one limit behind a lock. It reads the clock under the lock, so that time spent
/// waiting for it cannot make the reading stale. `C` may be a reference to another store's clock.
template <class A, class C, class L>
class LockedStore {
 public:
  using Algorithm = A;
  using Clock = std::remove_reference_t<C>;

  static constexpr bool never_throws = false;
  static constexpr Cost usage_ceiling = max_usage;

  constexpr LockedStore(const A& rule, C clock)
      : rule_{paired_with<C>(rule)}, clock_{std::forward<C>(clock)} {
    prepare(rule_, state_);
  }

  template <class Operation>
  SLUICE_INLINE typename Operation::Outcome run(const Operation& operation, const A* /*own_rule*/) {
    if constexpr (remembers_denial<Operation>) {
      if (denied_until_.denies([&] { return time_of(operation, clock_); })) return Verdict::denied;
    }
    if constexpr (joins_batch<Operation>) {
      if (try_join_batch(operation.amount)) return Verdict::admitted;
    }
    const std::lock_guard guard{lock_};
    if constexpr (joins_batch<Operation>) {
      // Threads that closed each other's new batches would never get off the lock.
      if (batch_.is_open() && try_join_new_batch(operation.amount)) return Verdict::admitted;
    }
    close_batch();
    const Duration reading = HasOwnTime<Operation> ? time_of(operation, clock_) : follow_clock();
    if constexpr (PlainOperation<Operation>) {
      if (reading > extended_matters_until_) [[likely]] {
        auto outcome = run_on({rule_, state_, reading}, operation, reading);
        if constexpr (joins_batch<Operation>) {
          if (outcome == Verdict::admitted) open_batch(operation.amount, reading);
        }
        return outcome;
      }
    }
    return run_extended(operation, reading);
  }

  void reconfigure(const A& rule) {
    const std::lock_guard guard{lock_};
    if (paired_with<C>(rule) == rule_) return;
    denied_until_.clear();
    close_batch();
    const Duration reading = follow_clock();
    change_rule(rule_, rule, state_, extended_, reading);
    latest_reading_ = std::max(latest_reading_, reading);
    rule_ = rule;
    review_extended();
    prepare(rule_, state_);
  }

  void reset() {
    const std::lock_guard guard{lock_};
    denied_until_.clear();
    close_batch();
    extended_ = {};
    review_extended();
    clear(rule_, state_);
    prepare(rule_, state_);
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
  static constexpr bool can_bypass_lock = is_thread_safe_clock<C> && !std::same_as<L, NoLock>;

  /// A list of costs can leave out the limit that is spent, so only one cost for all is remembered.
  template <class Operation>
  static constexpr bool remembers_denial =
      can_bypass_lock&& std::derived_from<Operation, Admit<Cost>>;

  /// Not for a class derived from `SlidingWindow`, whose own `try_charge` a batch would skip.
  static constexpr bool has_batches = can_bypass_lock && std::same_as<A, SlidingWindow>;

  template <class Operation>
  static constexpr bool joins_batch = has_batches&& std::same_as<Operation, Admit<Cost>>;

  SLUICE_INLINE bool try_join_batch(Cost cost) {
    return batch_.try_join(cost, [&] { return read_clock(clock_); });
  }

  SLUICE_NOINLINE bool try_join_new_batch(Cost cost) { return try_join_batch(cost); }

  SLUICE_INLINE void open_batch(Cost cost, Duration now) noexcept {
    batch_.open_if_worth_it(cost, now, [&](Cost least_room) SLUICE_INLINE_LAMBDA {
      return rule_.batch(state_, now, least_room);
    });
  }

  SLUICE_INLINE void close_batch() {
    if constexpr (has_batches) {
      if (batch_.is_open()) charge_batch();
    }
  }

  SLUICE_NOINLINE void charge_batch() {
    const auto [cost, newest] = batch_.close();
    if (cost == 0) return;
    rule_.charge(state_, newest, cost);
    latest_reading_ = std::max(latest_reading_, newest);
    extended_.changed_at = std::max(extended_.changed_at, newest);
  }

  /// Reads the clock, and moves the limit back if the clock was set back.
  SLUICE_INLINE Duration follow_clock() {
    const Duration reading = read_clock(clock_);
    if (can_step_back<C> && is_set_back(latest_reading_, reading)) [[unlikely]] {
      return follow_step();
    }
    return reading;
  }

  SLUICE_COLD Duration follow_step() {
    const Duration reading = read_clock_afresh(clock_);
    if (!is_set_back(latest_reading_, reading)) return reading;
    denied_until_.clear();
    move_back(rule_, state_, latest_reading_, reading);
    extended_.move_back(latest_reading_, reading);
    review_extended();
    return latest_reading_ = reading;
  }

  template <class Operation>
  SLUICE_INLINE typename Operation::Outcome run_on(Account<A> account, const Operation& operation,
                                                   Duration reading) {
    typename Operation::Outcome outcome = operation.run(account);
    if (can_step_back<C> && leaves_reading<Operation>(account.is_charged)) {
      latest_reading_ = std::max(latest_reading_, reading);
    }
    if (account.is_charged) {
      extended_.changed_at = std::max(extended_.changed_at, account.now);
      denied_until_.clear();
    } else if constexpr (remembers_denial<Operation>) {
      remember_denial(account.now, account.delay.block);
    }
    return outcome;
  }

  template <class Operation>
  SLUICE_NOINLINE typename Operation::Outcome run_extended(Operation operation, Duration reading) {
    if constexpr (leaves_reading<Operation>(false)) denied_until_.clear();
    const ScopeExit review{[&] { review_extended(); }};
    return run_on(open_account(rule_, state_, extended_, reading, ++last_serial_), operation,
                  reading);
  }

  SLUICE_NOINLINE void remember_denial(Duration now, Duration block) {
    const Duration wait = std::max(rule_.wait(state_, now, 1), block);
    if (wait.count() != 0) denied_until_.set(saturating_add(now, wait), latest_reading_);
  }

  void review_extended() noexcept {
    extended_matters_until_ =
        extended_.has_permits() ? never : std::max(extended_.blocked_until, extended_.judged_from);
  }

  std::conditional_t<can_bypass_lock, DeniedUntil<L, can_step_back<C>>, NoDeniedUntil>
      denied_until_;
  SLUICE_NO_UNIQUE_ADDRESS std::conditional_t<has_batches, OpenBatch<L>, NoBatch> batch_;
  L lock_{};
  typename A::State state_{};
  /// A later reading takes the fast path, so blocks and permits cost `allow()` one comparison.
  Duration extended_matters_until_ = Duration::min();
  /// What the clock read at the last change.
  Duration latest_reading_ = Duration::min();
  ExtendedState<A> extended_;
  A rule_;
  std::uint64_t last_serial_ = 0;
  SLUICE_NO_UNIQUE_ADDRESS C clock_;
};

}  // namespace sluice::detail
