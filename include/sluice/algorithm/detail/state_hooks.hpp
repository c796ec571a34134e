#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/wide.hpp>
#include <sluice/types/units.hpp>

// Calls the optional hooks that algorithm.hpp lists, each with its default for an algorithm that
// lacks it.
namespace sluice::detail {

template <class A, class State>
constexpr void prepare(const A& algorithm, State& state) {
  if constexpr (requires { algorithm.prepare(state); }) algorithm.prepare(state);
}

template <class A, class State>
constexpr void reserve_one(const A& algorithm, State& state, Duration now, Cost cost) {
  if constexpr (requires { algorithm.reserve_one(state, now, cost); }) {
    algorithm.reserve_one(state, now, cost);
  }
}

template <class A, class State>
void clear(const A& algorithm, State& state) {
  if constexpr (requires { algorithm.clear(state); }) {
    algorithm.clear(state);
  } else {
    state = State{};
  }
}

template <class A, class State>
SLUICE_INLINE constexpr void tidy(const A& algorithm, State& state, Duration now) {
  if constexpr (requires { algorithm.tidy(state, now); }) algorithm.tidy(state, now);
}

template <class A, class State>
SLUICE_INLINE constexpr bool is_overdrawn(const A& algorithm, const State& state, Duration now) {
  if constexpr (requires { algorithm.is_overdrawn(state, now); }) {
    return algorithm.is_overdrawn(state, now);
  } else {
    return false;
  }
}

template <class A, class State>
constexpr Wide depth(const A& algorithm, const State& state, Duration now) {
  if constexpr (requires { algorithm.depth(state, now); }) {
    return algorithm.depth(state, now);
  } else {
    return 0;
  }
}

template <class A, class State>
constexpr Cost intact(const A& algorithm, const State& state, const A& old) {
  if constexpr (requires { algorithm.intact(state, old); }) {
    return algorithm.intact(state, old);
  } else {
    return max_cost;
  }
}

template <class A, class State>
State abridge(const A& algorithm, const State& state, Duration now, Cost room) {
  if constexpr (requires { algorithm.abridge(state, now, room); }) {
    return algorithm.abridge(state, now, room);
  } else {
    return state;
  }
}

template <class A, class State>
constexpr void move_back(const A& algorithm, State& state, Duration from, Duration to) {
  if constexpr (requires { algorithm.move_back(state, from, to); }) {
    algorithm.move_back(state, from, to);
  }
}

template <class A, class State>
constexpr Duration newest_time(const A& algorithm, const State& state) {
  if constexpr (requires { algorithm.newest_time(state); }) {
    return algorithm.newest_time(state);
  } else {
    return Duration::max();
  }
}

/// Frees a state's spare memory, by replacing it with a copy.
template <class A>
void shrink_state(typename A::State& state) {
  using State = typename A::State;
  if constexpr (std::copyable<State> && !std::is_trivially_copyable_v<State>) state = State{state};
}

template <class A>
constexpr std::size_t heap_bytes(const typename A::State& state) noexcept {
  if constexpr (requires { A::heap_bytes(state); }) {
    return A::heap_bytes(state);
  } else {
    return 0;
  }
}

template <class A>
constexpr bool is_aligned_to_clock(const A& algorithm) {
  if constexpr (requires { algorithm.is_aligned_to_clock(); }) {
    return algorithm.is_aligned_to_clock();
  } else {
    return false;
  }
}

template <class A>
constexpr bool needs_wall_clock(const A& algorithm) {
  if constexpr (requires { algorithm.needs_wall_clock(); }) {
    return algorithm.needs_wall_clock();
  } else {
    return false;
  }
}

template <class A>
constexpr bool has_varying_window(const A& algorithm) {
  if constexpr (requires { algorithm.has_varying_window(); }) {
    return algorithm.has_varying_window();
  } else {
    return false;
  }
}

template <class A, class State>
SLUICE_INLINE constexpr Duration window_at(const A& algorithm, const State& state, Duration now) {
  if constexpr (requires { algorithm.window_at(state, now); }) {
    return algorithm.window_at(state, now);
  } else {
    return algorithm.window();
  }
}

}  // namespace sluice::detail
