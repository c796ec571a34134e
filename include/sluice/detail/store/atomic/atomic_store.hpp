#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <variant>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/detail/history.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/costs.hpp>
#include <sluice/detail/base/backoff.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/refuse.hpp>
#include <sluice/detail/operation/account.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/detail/store/atomic/atomic_history.hpp>
#include <sluice/detail/store/atomic/atomic_state.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

template <class A>
concept KeepsHistory = std::same_as<A, SlidingLog> || std::same_as<A, RingWindow>;

template <class A, class Word>
using StoreFor = std::conditional_t<KeepsHistory<A>, HistoryStore<A, Word>, WordStore<A, Word>>;

/// The lock-free cell: it runs the step on a private draft, and again if another thread got there
/// first. A step that changes nothing writes nothing.
template <class A, class Word>
class AtomicCell {
  static_assert(has_atomic_word || !std::same_as<Word, AtomicWord>,
                "sluice: Atomic needs a 16-byte compare-and-swap, which this processor lacks. "
                "Use SpinLock or Mutex.");
  static_assert(!Several<A>, "sluice: AllOf cannot be lock-free. Use SpinLock or Mutex.");
  static_assert(KeepsHistory<A> || Several<A> || Packing<typename A::State>::fits,
                "sluice: this algorithm cannot be lock-free, because its state does not fit one "
                "16-byte word. Use SpinLock or Mutex.");

  using Store = StoreFor<A, Word>;

 public:
  /// A history has room only for entries within the limit.
  static constexpr bool can_overdraw = !KeepsHistory<A>;
  static constexpr Cost usage_ceiling = Packing<typename A::State>::usage_ceiling;

  constexpr explicit AtomicCell(const A& algorithm)
      : algorithm_{checked(algorithm)}, store_{algorithm} {}

  template <class C, class Step>
  SLUICE_INLINE bool update(C& clock, Step step) {
    bool has_doubted_clock = false;
    for (Backoff backoff;;) {
      const Duration now = read_clock(clock);
      typename Store::Draft draft = store_.draft();
      const bool result = step(algorithm_, draft.state, now, hindrance(now));
      if (result) {
        if (store_.commit(draft)) [[likely]] {
          turns_.after_win(backoff);
          return result;
        }
        turns_.after_loss(backoff);
      } else if (is_overdrawn(algorithm_, draft.state, now) && !has_doubted_clock) [[unlikely]] {
        // A thread that lost its core after reading the clock would be denied for that alone.
        has_doubted_clock = true;
      } else if (store_.is_consistent(draft)) [[likely]] {
        return result;
      }
    }
  }

  template <class C>
  bool update(C& clock, Block block) {
    const Duration end = block.end(read_clock(clock));
    Duration seen = blocked_until_.load(std::memory_order_relaxed);
    while (seen < end &&
           !blocked_until_.compare_exchange_weak(seen, end, std::memory_order_relaxed)) {
    }
    return true;
  }

  template <class C, class Step>
  SLUICE_INLINE auto inspect(C& clock, Step step) const {
    const Duration now = read_clock(clock);
    for (;;) {
      const typename Store::Draft draft = store_.draft();
      const auto result = step(algorithm_, draft.state, now, hindrance(now));
      if (store_.is_consistent(draft)) return result;
    }
  }

  /// The block goes last, so that no call is admitted on the old state and then forgotten.
  void reset() noexcept {
    for (;;) {
      typename Store::Draft draft = store_.draft();
      Store::clear(draft);
      if (store_.commit(draft)) break;
    }
    blocked_until_.store(Duration::min(), std::memory_order_relaxed);
  }

  [[nodiscard]] constexpr A rule() const { return algorithm_; }
  [[nodiscard]] std::size_t state_bytes() const noexcept { return store_.bytes(); }

 private:
  static constexpr const A& checked(const A& algorithm) {
    Range<Cost>{"this algorithm's limit on Atomic", 1, Store::max_limit}.require(
        algorithm.capacity());
    return algorithm;
  }

  [[nodiscard]] SLUICE_INLINE Hindrance hindrance(Duration now) const noexcept {
    return {.block = Hindrance::block_left(blocked_until_.load(std::memory_order_relaxed), now)};
  }

  A algorithm_;
  // Relaxed: it guards no other data, and a call that starts after block_for has returned sees it.
  std::atomic<Duration> blocked_until_{Duration::min()};
  Turns turns_;
  Store store_;
};

/// The choice is made once, at construction, so it holds the cell of the chosen algorithm.
template <class... Each, class Word>
class AtomicCell<BasicAnyAlgorithm<Each...>, Word> {
  using Any = BasicAnyAlgorithm<Each...>;
  using Chosen = std::variant<AtomicCell<Each, Word>...>;

 public:
  static constexpr bool can_overdraw = false;

  explicit AtomicCell(const Any& algorithm)
      : chosen_{algorithm.visit([]<class A>(const A& chosen) {
          return Chosen{std::in_place_type<AtomicCell<A, Word>>, chosen};
        })} {}

  template <class C, class Step>
  bool update(C& clock, Step step) {
    return std::visit([&](auto& cell) { return cell.update(clock, step); }, chosen_);
  }

  template <class C, class Step>
  auto inspect(C& clock, Step step) const {
    return std::visit([&](const auto& cell) { return cell.inspect(clock, step); }, chosen_);
  }

  void reset() {
    std::visit([](auto& cell) { cell.reset(); }, chosen_);
  }

  [[nodiscard]] Any rule() const {
    return std::visit([](const auto& cell) { return Any{cell.rule()}; }, chosen_);
  }

  [[nodiscard]] std::size_t state_bytes() const {
    return std::visit([](const auto& cell) { return cell.state_bytes(); }, chosen_);
  }

 private:
  Chosen chosen_;
};

}  // namespace sluice::detail
