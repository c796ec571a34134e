#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <new>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/core/atomic/atomic_history.hpp>
#include <sluice/core/atomic/atomic_state.hpp>
#include <sluice/core/atomic/unbroken_time.hpp>
#include <sluice/core/detail/account.hpp>
#include <sluice/core/detail/clock_pairing.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/lock/atomic.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

template <class A>
concept KeepsHistory =
    std::same_as<A, SlidingLog> || std::same_as<A, SlidingWindow> || std::same_as<A, RingWindow>;

template <class A>
concept CanBeLockFree = KeepsHistory<A> || Packing<typename A::State>::fits;

template <class A, class Word>
struct AtomicLayout {
  using type = std::conditional_t<KeepsHistory<A>, AtomicHistory<A, Word>, AtomicState<A, Word>>;
};

/// Whether `Atomic` can run an operation. If not, the compiler says what to use.
template <class Operation, bool can_overdraw>
constexpr bool runs_lock_free() noexcept {
  using enum OperationKind;
  constexpr OperationKind kind = Operation::kind;
  static_assert(kind != reserve, "sluice: permits cannot be lock-free. Use SpinLock or Mutex.");
  static_assert(kind != charge || can_overdraw,
                "sluice: charge cannot be lock-free on the sliding window, the log, the ring or "
                "AnyAlgorithm. Use SpinLock or Mutex.");
  return PlainOperation<Operation> || kind == block || (kind == charge && can_overdraw);
}

/// The lock-free `Store` of one limit. It runs an operation on a private draft of the state, and
/// again if another thread has committed meanwhile. An operation that charges nothing writes
/// nothing.
template <class A, class C, class Word>
class AtomicStore {
  static_assert(has_atomic_word || !std::same_as<Word, AtomicWord>,
                "sluice: Atomic needs a 16-byte compare-and-swap, which this processor lacks. "
                "Use SpinLock or Mutex.");
  static_assert(!SeveralLimits<A>, "sluice: AllOf cannot be lock-free. Use SpinLock or Mutex.");
  static_assert(SeveralLimits<A> || CanBeLockFree<A>,
                "sluice: this algorithm cannot be lock-free, because its state does not fit one "
                "16-byte word. Use SpinLock or Mutex.");

  using Shared = typename AtomicLayout<A, Word>::type;

 public:
  using Algorithm = A;
  using Clock = C;

  /// Without a lock to fail or a log to grow, only the clock could throw.
  static constexpr bool never_throws = NeverThrowingClock<C>;
  static constexpr Cost usage_ceiling = Packing<typename A::State>::usage_ceiling;

  constexpr AtomicStore(const A& rule, C clock)
      : clock_{std::move(clock)}, rule_{checked(rule)}, shared_{rule} {}

  template <class Operation>
  SLUICE_INLINE typename Operation::Outcome run(const Operation& operation, const A* /*own_rule*/) {
    // A history has slots only for entries within the limit, so it cannot be overdrawn.
    if constexpr (runs_lock_free<Operation, !KeepsHistory<A>>()) {
      return run_on_drafts(operation);
    } else {
      return {};
    }
  }

  Change run(const Block& block, const A* /*own_rule*/) {
    const Duration start = read_time(block).unbroken;
    const Duration end = block.end(start);
    time_.note_change(start);
    Duration seen = blocked_until_.load(std::memory_order_relaxed);
    while (seen < end &&
           !blocked_until_.compare_exchange_weak(seen, end, std::memory_order_relaxed)) {
    }
    return Change::recorded;
  }

  /// The block goes last, so that no call is admitted on the old state and then forgotten.
  void reset() noexcept {
    for (;;) {
      typename Shared::Draft draft = shared_.draft();
      Shared::clear(draft);
      if (shared_.commit(draft)) break;
    }
    blocked_until_.store(Duration::min(), std::memory_order_relaxed);
    time_.reset();
  }

  template <class Rule>
  static void reconfigure(const Rule& /*rule*/) {
    static_assert(!std::same_as<Rule, Rule>,
                  "sluice: reconfigure cannot be lock-free. Use SpinLock or Mutex.");
  }

  [[nodiscard]] constexpr A rule() const { return rule_; }
  [[nodiscard]] constexpr C& clock() noexcept { return clock_; }
  [[nodiscard]] std::size_t state_bytes() const noexcept { return shared_.bytes(); }

 private:
  static constexpr const A& checked(const A& rule) {
    Range<Cost>{"this algorithm's limit on Atomic", 1, Shared::max_limit}.require(rule.capacity());
    return paired_with<C>(rule);
  }

  /// Such a rule needs the clock's own time, so its state has to follow a step back.
  [[nodiscard]] constexpr bool has_fixed_windows() const {
    return is_aligned_to_clock(rule_) || needs_wall_clock(rule_);
  }

  template <class Operation>
  SLUICE_INLINE TimeReading read_time(const Operation& operation) {
    if constexpr (HasOwnTime<Operation>) {
      return time_.at(operation.time);
    } else {
      return time_.read(clock_, [this](Duration from) { move_state_back(from); });
    }
  }

  /// Several threads may do this for one step, since a window that has begun stays where it is. The
  /// clock is read after the state, so a thread that stalls cannot take a later window for one
  /// ahead.
  SLUICE_NOINLINE void move_state_back([[maybe_unused]] Duration from) {
    if constexpr (!KeepsHistory<A>) {
      while (has_fixed_windows()) {
        typename Shared::Draft draft = shared_.draft();
        move_back(rule_, draft.state, from, read_clock(clock_));
        if (shared_.commit(draft)) return;
      }
    }
  }

  template <class Operation>
  SLUICE_INLINE typename Operation::Outcome run_on_drafts(const Operation& operation) {
    using Outcome = typename Operation::Outcome;
    Outcome outcome;
    bool may_read_clock_again = Operation::kind != OperationKind::read;
    for (Backoff backoff;;) {
      const TimeReading time = read_time(operation);
      typename Shared::Draft draft = shared_.draft();
      // Another thread may have moved the state back since `time` was read.
      const Duration now = can_step_back<C> && has_fixed_windows()
                               ? std::min(time.reading, time_of(operation, clock_))
                               : time.unbroken;
      const Delay delay{time_until(blocked_until_.load(std::memory_order_relaxed), time.unbroken)};
      Account<A, decltype(draft.state)> account{rule_, draft.state, now, delay};
      // Built in place, because copying a Decision that was just written stalls the processor.
      ::new (&outcome) Outcome{operation.run(account)};
      if (account.is_charged) {
        if (shared_.commit(draft)) [[likely]] {
          if constexpr (!HasOwnTime<Operation>) time_.note_change(time.unbroken);
          fairness_.after_win(backoff);
          return outcome;
        }
        fairness_.after_loss(backoff);
      } else if (may_read_clock_again && is_overdrawn(rule_, draft.state, now)) [[unlikely]] {
        // A thread that lost its core after reading the clock would be denied for that alone.
        may_read_clock_again = false;
      } else if (shared_.is_consistent(draft)) [[likely]] {
        return outcome;
      }
    }
  }

  SLUICE_NO_UNIQUE_ADDRESS C clock_;
  A rule_;
  // Relaxed: it guards no other data, and a call that starts after block_for has returned sees it.
  std::atomic<Duration> blocked_until_{Duration::min()};
  FairBackoff fairness_;
  SLUICE_NO_UNIQUE_ADDRESS UnbrokenTime<can_step_back<C>> time_;
  Shared shared_;
};

/// The algorithm is chosen once, at construction, so this holds the store of the chosen one.
template <class... Each, class C, class Word>
class AtomicStore<BasicAnyAlgorithm<Each...>, C, Word> {
  /// An algorithm that cannot be lock-free is never chosen, so any store can stand in its place.
  template <class A>
  struct StoreOf : AtomicStore<std::conditional_t<CanBeLockFree<A>, A, FixedWindow>, C, Word> {
    using StoreOf::AtomicStore::AtomicStore;
  };
  using Chosen = std::variant<StoreOf<Each>...>;

 public:
  using Algorithm = BasicAnyAlgorithm<Each...>;
  using Clock = C;

  static constexpr bool never_throws = NeverThrowingClock<C>;
  static constexpr Cost usage_ceiling = 0;  // it refuses `charge`

  AtomicStore(const Algorithm& rule, C clock)
      : chosen_{rule.visit([&]<class A>([[maybe_unused]] const A& chosen) -> Chosen {
          if constexpr (CanBeLockFree<A>) {
            return Chosen{std::in_place_type<StoreOf<A>>, chosen, std::move(clock)};
          }
          refuse(std::string{rule.name()}.append(" cannot be lock-free. Use SpinLock or Mutex"));
        })} {}

  template <class Operation>
  typename Operation::Outcome run(const Operation& operation, const Algorithm* /*own_rule*/) {
    if constexpr (runs_lock_free<Operation, false>()) {
      return std::visit([&](auto& store) { return store.run(operation, nullptr); }, chosen_);
    } else {
      return {};
    }
  }

  void reset() {
    std::visit([](auto& store) { store.reset(); }, chosen_);
  }

  static void reconfigure(const Algorithm& rule) {
    std::variant_alternative_t<0, Chosen>::reconfigure(rule);
  }

  [[nodiscard]] Algorithm rule() const {
    return std::visit([](const auto& store) { return Algorithm{store.rule()}; }, chosen_);
  }

  [[nodiscard]] C& clock() {
    return std::visit([](auto& store) -> C& { return store.clock(); }, chosen_);
  }

  [[nodiscard]] std::size_t state_bytes() const {
    return std::visit([](const auto& store) { return store.state_bytes(); }, chosen_);
  }

 private:
  Chosen chosen_;
};

}  // namespace sluice::detail
