#pragma once

#include <sluice/decision.hpp>
#include <sluice/detail/compiler.hpp>
#include <sluice/detail/state_hooks.hpp>
#include <sluice/units.hpp>

// From an algorithm's arithmetic to a limiter's answers. Every limiter decides through these.
namespace sluice::detail {

/// The verdict alone, for a positive cost.
template <class A, class State>
SLUICE_INLINE constexpr bool admit(const A& algorithm, State& state, Duration now, Cost cost) {
  return cost <= algorithm.capacity() && algorithm.try_charge(state, now, cost);
}

template <class A, class State>
SLUICE_INLINE constexpr Cost remaining(const A& algorithm, const State& state, Duration now) {
  const Cost left = algorithm.capacity() - algorithm.used(state, now);
  return left > 0 ? left : 0;
}

/// A verdict, with the state as it is.
template <class A, class State>
SLUICE_INLINE constexpr Decision describe(const A& algorithm, const State& state, Duration now,
                                          Reason reason, Duration retry_after) {
  return {.allowed = reason == Reason::admitted,
          .reason = reason,
          .limit = algorithm.capacity(),
          .window = algorithm.window(),
          .remaining = remaining(algorithm, state, now),
          .retry_after = retry_after,
          .reset_after = algorithm.wait(state, now, algorithm.capacity())};
}

/// What `acquire` would answer, for any cost, without the charge.
template <class A, class State>
SLUICE_INLINE constexpr Decision preview(const A& algorithm, const State& state, Duration now,
                                         Cost cost) {
  Reason reason = Reason::invalid_cost;
  Duration wait = never;
  if (cost >= 0 && cost <= algorithm.capacity()) [[likely]] {
    wait = cost == 0 ? Duration{} : algorithm.wait(state, now, cost);
    reason = wait.count() == 0 ? Reason::admitted : Reason::over_limit;
  }
  return describe(algorithm, state, now, reason, wait);
}

/// The verdict with its reasons, for a positive cost.
template <class A, class State>
SLUICE_INLINE constexpr Decision acquire(const A& algorithm, State& state, Duration now,
                                         Cost cost) {
  if (!admit(algorithm, state, now, cost)) return preview(algorithm, state, now, cost);
  tidy(algorithm, state, now);
  return describe(algorithm, state, now, Reason::admitted, {});
}

}  // namespace sluice::detail
