#pragma once

#include <concepts>

#include <sluice/units.hpp>

namespace sluice {

/// A rule, the shape of its state, and the arithmetic from (state, now, cost) to a verdict. It
/// knows nothing of clocks, threads or keys. This concept is provisional: a later release may
/// change it.
///
/// - `State{}` is the fresh state.
/// - `capacity()` is the largest cost that can be admitted. Every `cost` below is 1 to that.
/// - `try_charge` counts the cost if it fits, and otherwise leaves the state as it is.
/// - `used` is what counts at `now`. A cost fits exactly when `used + cost <= capacity()`.
/// - `wait` is the shortest time from `now` until the cost fits; 0 if it does.
///
/// A state of 8 or 16 bytes that is trivially copyable and has no padding also runs on `Atomic`,
/// where these functions must not throw.
template <class A>
concept LimitAlgorithm = std::copyable<A> && std::default_initializable<typename A::State> &&
    std::movable<typename A::State> &&
    requires(const A& algorithm, typename A::State& state, const typename A::State& seen,
             Duration now, Cost cost) {
  { algorithm.capacity() } -> std::same_as<Cost>;
  { algorithm.window() } -> std::same_as<Duration>;
  { algorithm.try_charge(state, now, cost) } -> std::same_as<bool>;
  { algorithm.used(seen, now) } -> std::same_as<Cost>;
  { algorithm.wait(seen, now, cost) } -> std::same_as<Duration>;
};

/// An algorithm whose rule can change under a state in use. Provisional too.
///
/// `adopt` rewrites a state of the rule `old` for this rule. What counts at `now` still counts, and
/// then expires or refills by this rule; what this rule would have expired already goes next.
template <class A>
concept AdjustableAlgorithm = LimitAlgorithm<A> && std::equality_comparable<A> &&
    std::copyable<typename A::State> &&
    requires(const A& algorithm, const A& old, typename A::State& state, Duration now) {
  algorithm.adopt(state, old, now);
};

}  // namespace sluice
