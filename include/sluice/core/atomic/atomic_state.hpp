#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <sluice/algorithm/weighted_window.hpp>
#include <sluice/base/atomic_word.hpp>
#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// How a state lies in one word: by default, as its own bytes.
template <class State>
struct Packing {
  static constexpr bool fits = std::is_trivially_copyable_v<State> &&
                               (sizeof(State) == sizeof(Bits) || sizeof(State) == sizeof(Bits) / 2);
  static constexpr Cost max_limit = Rate::max_limit;
  static constexpr Cost usage_ceiling = max_usage;

  static constexpr Bits pack(const State& state) noexcept {
    if constexpr (sizeof(State) == sizeof(Bits)) {
      return std::bit_cast<Bits>(state);
    } else {
      return {std::bit_cast<std::uint64_t>(state), 0};
    }
  }

  static constexpr State unpack(Bits bits) noexcept {
    if constexpr (sizeof(State) == sizeof(Bits)) {
      return std::bit_cast<State>(bits);
    } else {
      return std::bit_cast<State>(bits.low);
    }
  }
};

/// The two counts share one half.
template <>
struct Packing<WeightedWindow::State> {
  static constexpr bool fits = true;
  static constexpr Cost max_limit = 0x7fff'ffff;
  static constexpr Cost usage_ceiling = 0xffff'ffff;

  static constexpr Bits pack(const WeightedWindow::State& state) noexcept {
    return {as_unsigned(state.start),
            as_unsigned(state.previous) << 32 | as_unsigned(state.current)};
  }

  static constexpr WeightedWindow::State unpack(Bits bits) noexcept {
    return {Duration{static_cast<Cost>(bits.low)}, static_cast<Cost>(bits.high >> 32),
            static_cast<Cost>(bits.high & 0xffff'ffff)};
  }
};

/// A lock-free state hands out a private draft of itself, and commits it if no other thread has
/// committed since. This one is for a state that fits one word. The word is all there is, so equal
/// bits are an equal state, and it does not matter what happened in between.
template <class A, class Word>
class AtomicState {
  using State = typename A::State;
  using Layout = Packing<State>;

 public:
  static constexpr Cost max_limit = Layout::max_limit;

  struct Draft {
    Bits origin;
    State state;
  };

  constexpr explicit AtomicState(const A& /*algorithm*/) noexcept {}

  [[nodiscard]] SLUICE_INLINE Draft draft() const noexcept {
    const Bits origin = word_.load();
    return {origin, Layout::unpack(origin)};
  }

  /// Whether all that was read through the draft belongs to one instant.
  [[nodiscard]] static constexpr bool is_consistent(const Draft& /*draft*/) noexcept {
    return true;
  }

  [[nodiscard]] SLUICE_INLINE bool commit(const Draft& draft) noexcept {
    return word_.compare_exchange(draft.origin, Layout::pack(draft.state));
  }

  static constexpr void clear(Draft& draft) noexcept { draft.state = State{}; }

  [[nodiscard]] static constexpr std::size_t bytes() noexcept { return sizeof(Bits); }

 private:
  alignas(cache_line) Word word_{Layout::pack(State{})};
};

}  // namespace sluice::detail
