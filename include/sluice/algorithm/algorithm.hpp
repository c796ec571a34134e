#pragma once

#include <concepts>

#include <sluice/algorithm/refund.hpp>
#include <sluice/units.hpp>

namespace sluice {

/// A rule, the shape of its state, and the arithmetic from (state, now, cost) to a verdict. It
/// knows nothing of clocks, threads or keys. This concept is provisional: a later release may
/// change it.
///
/// The type is the *algorithm*, and a value of it is a *rule*: `FixedWindow{rate}`.
///
/// - `State{}` is the fresh state.
/// - `capacity()` is the largest cost that can be admitted. Every `cost` below is 1 to that.
/// - `try_charge` counts the cost if it fits, and otherwise leaves the state as it is.
/// - `used` is what counts at `now`. A cost fits exactly when `used + cost <= capacity()`.
/// - `wait` is the shortest time from `now` until the cost fits; 0 if it does.
///
/// A state of 8 or 16 bytes that is trivially copyable and has no padding also runs on `Atomic`,
/// where these functions must not throw. A state that allocates may add `reserve_one(state, now)`,
/// after which one charge cannot fail; an `AllOf` is then never charged halfway.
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

/// An algorithm that can count a cost past its limit, as a limiter's `charge` does. Provisional
/// too.
///
/// `charge` counts a positive cost whether it fits or not, so `used` can exceed `capacity()`. The
/// limiter keeps `used + cost` below 2^60.
template <class A>
concept ChargeableAlgorithm = LimitAlgorithm<A> &&
    requires(const A& algorithm, typename A::State& state, Duration now, Cost cost) {
  algorithm.charge(state, now, cost);
};

/// An algorithm that permits work on. Provisional too.
///
/// `refund` takes `refund.cost` off an earlier charge if that still counts, and returns whether it
/// changed the state. It does not throw. Where charges expire whole and in order, that charge still
/// counts exactly when `used > refund.newer`.
///
/// Two more functions are optional:
/// - `Drops depth(state, now)`, for an algorithm that refills continuously: what it lacks of being
///   full. Its `refund` then takes off `refund.drops`, which leaves out refill that a fuller state
///   would have lost.
/// - `Cost intact(state, old)`, if `adopt` can blur which charge is which: how much of the newest
///   usage the `adopt` from `old` has just left as it was charged. Older permits get nothing back.
template <class A>
concept RefundableAlgorithm = ChargeableAlgorithm<A> &&
    requires(const A& algorithm, typename A::State& state, Duration now, const Refund& refund) {
  { algorithm.refund(state, now, refund) } -> std::same_as<bool>;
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
