#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <concepts>
#include <cstdint>
#include <string_view>

#include <sluice/algorithm/refund.hpp>
#include <sluice/types/units.hpp>

// All that an algorithm must or may offer. These concepts are provisional: a later release may
// change them.
namespace sluice {

/// A rule, the shape of its state, and the arithmetic from (state, now, cost) to a verdict. It
/// knows nothing of clocks, threads or keys.
///
/// The type is the *algorithm*, and a value of it is a *rule*: `FixedWindow{rate}`.
///
/// - `State{}` is the fresh state.
/// - `capacity()` is the largest cost that can be admitted. Every `cost` below is 1 to that.
/// - `try_charge` counts the cost if it fits, and otherwise leaves the state as it is.
/// - `used` is what counts at `now`. A cost fits exactly when `used + cost <= capacity()`.
/// - `wait` is the shortest time from `now` until the cost fits; 0 if it does. Where `used` exceeds
///   the capacity it may also be asked about a cost of 0.
///
/// `now` may be earlier than that of a previous call, and no less counts at an earlier time. Only
/// the functions that charge may throw, and then they leave the state as it is. A state of 8 or 16
/// bytes that is trivially copyable and has no padding also runs on `Atomic`, where nothing may
/// throw.
///
/// Optional hooks:
/// - `prepare(state)` allocates up front, for a limiter of one limit.
/// - `clear(state)` makes a state fresh, and keeps what `prepare` allocated.
/// - `reserve_one(state, now, cost)` allocates so that one charge cannot
///   fail. An `AllOf` is then never charged halfway.
/// - `tidy(state, now)` drops what has expired, after an admission whose usage is about to be read.
/// - `static heap_bytes(state)` is the memory that a state owns, for `state_bytes`.
/// - `is_aligned_to_clock()` says that windows begin at fixed times. Such a rule is refused on a
///   clock that counts from boot.
/// - `static needs_wall_clock()` says that the time must count from 1970. The limiters then default
///   to `SystemClock`, and refuse any clock whose time points are a monotonic clock's.
/// - `window_at(state, now)` is the length of the present window, for `Decision::window`, and
///   `has_varying_window()` says whether that can differ from `window()`.
/// - `is_overdrawn(state, now)` says that a state looks worse than it can be, as it does to a stale
///   reading. `Atomic` then reads the clock again before it denies.
/// - `move_back(state, from, to)` follows a clock that was set back: what counted at `from` counts
///   at `to`, and for as long. Windows at fixed times stay at those, so their usage moves to the
///   window of `to`. Without this hook a state waits for the clock to catch up.
/// - `newest_time(state)` is the latest time at which the state can have been charged.
/// - `rate()` is the long-run rate, for the HTTP fields and for a `LeasedLimiter`'s slack.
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

/// An algorithm that can count a cost past its limit, as a limiter's `charge` does.
///
/// `charge` counts a positive cost whether it fits or not, so `used` can exceed `capacity()`. The
/// limiter keeps `used + cost` below 2^60.
template <class A>
concept ChargeableAlgorithm = LimitAlgorithm<A> &&
    requires(const A& algorithm, typename A::State& state, Duration now, Cost cost) {
  algorithm.charge(state, now, cost);
};

/// An algorithm that permits work on.
///
/// `refund` takes `refund.cost` off an earlier charge if that still counts, and returns whether it
/// changed the state. Where charges expire whole and in order, that charge still counts exactly
/// when `used > refund.newer`.
///
/// Optional hooks:
/// - `Drops depth(state, now)`, for an algorithm that refills continuously: what it lacks of being
///   full. Its `refund` then takes off `refund.drops`, which leaves out refill that a fuller state
///   would have lost. Without this hook `refund.drops` is 0.
/// - `Cost intact(state, old)`, if `adopt` can blur which charge is which: how much of the newest
///   usage the `adopt` from `old` has just left as it was charged. Older permits get nothing back.
template <class A>
concept RefundableAlgorithm = ChargeableAlgorithm<A> &&
    requires(const A& algorithm, typename A::State& state, Duration now, const Refund& refund) {
  { algorithm.refund(state, now, refund) } -> std::same_as<bool>;
};

/// An algorithm whose rule can change under a state in use.
///
/// `adopt` rewrites a state of the rule `old` for this rule. What counts at `now` still counts, and
/// then expires or refills by this rule; what this rule would have expired already goes next.
///
/// Optional hook:
/// - `State abridge(state, now, room)`, where a state is costly to copy: a small one with the same
///   usage, which falls to `room`, and to 0, at the same times. A `peek` under another rule uses
///   it.
template <class A>
concept AdjustableAlgorithm = LimitAlgorithm<A> && std::equality_comparable<A> &&
    std::copyable<typename A::State> &&
    requires(const A& algorithm, const A& old, typename A::State& state, Duration now) {
  algorithm.adopt(state, old, now);
};

namespace detail {

/// A built-in algorithm, which a configuration can name and a store can record. Its `Identity` has:
/// - `stored_number`, by which the stores know it. It never changes, and is never used again.
/// - `names`. If there are several, `name(rule)` tells which.
/// - `stored_options(rule)`, which with the rate determine the rule, and `restore(rate, options)`,
///   which makes from them a rule that can read its states.
///
/// It may also have:
/// - `make(name, rate, options)`, which builds a rule. Only then can it be chosen by its names.
/// - `with_limit(rule, limit)`, if a rule is not made from a rate and its options.
/// - `boundaries(rule, now)`: times that its Lua cannot work out, and gets with each call.
///
/// To add one, write its header and list it in `AnyAlgorithm`. For Redis, also write its Lua and
/// include that in lua/script.hpp.
template <class A>
concept NamedAlgorithm = RefundableAlgorithm<A> && AdjustableAlgorithm<A> && requires(A rule) {
  { A::Identity::stored_number } -> std::convertible_to<std::uint8_t>;
  { A::Identity::names.front() } -> std::convertible_to<std::string_view>;
  { A::Identity::restore(rule.rate(), A::Identity::stored_options(rule)) } -> std::same_as<A>;
};

template <class A>
concept ChosenByName = requires(const A& rule) {
  { A::Identity::make({}, rule.rate(), {}) } -> std::same_as<A>;
};

}  // namespace detail
}  // namespace sluice
