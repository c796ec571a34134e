#pragma once

#include <chrono>
#include <concepts>
#include <type_traits>
#include <utility>

#include <sluice/base/compiler.hpp>
#include <sluice/base/explain.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {
namespace detail {

template <class T>
inline constexpr bool is_time_point = false;
template <class C, class D>
inline constexpr bool is_time_point<std::chrono::time_point<C, D>> = true;

template <class T>
concept TimePoint = is_time_point<std::remove_cvref_t<T>>;

template <class T>
concept HasNow = requires(T& clock) {
  { clock.now() } -> TimePoint;
};

template <class T>
concept CallsForTime = requires(T& clock) {
  { clock() } -> TimePoint;
};

/// The clock that a `std::ref` refers to, or `T` itself.
template <class T>
using Unwrapped = std::remove_reference_t<std::unwrap_reference_t<T>>;

template <class T>
concept ReturnsDuration = !HasNow<Unwrapped<T>> && !CallsForTime<T> &&
                          (
                              requires(Unwrapped<T> & clock) { to_duration(clock.now()); } ||
                              requires(T & clock) { to_duration(clock()); });

template <class T>
concept NoDurationClock =
    holds_or_explain(!ReturnsDuration<T>,
                     "sluice: this clock returns a duration. Return a time_point, such as "
                     "std::chrono::steady_clock::time_point{duration}.");

}  // namespace detail

/// A type whose `now()` returns a `std::chrono::time_point`, a callable that returns one, or
/// `std::ref` of either. A limiter on `Atomic` reads its clock from many threads at once.
template <class T>
concept TimeSource = detail::NoDurationClock<T> &&
    detail::holds_or_explain(detail::HasNow<detail::Unwrapped<T>> || detail::CallsForTime<T>,
                             "sluice: a clock has a now() that returns a time_point. "
                             "Use SteadyClock, or ManualClock in tests.");

namespace detail {

template <TimeSource C>
SLUICE_INLINE Duration read_clock(C& clock) {
  if constexpr (HasNow<Unwrapped<C>>) {
    return to_duration(static_cast<Unwrapped<C>&>(clock).now().time_since_epoch());
  } else {
    return to_duration(clock().time_since_epoch());
  }
}

/// The clock that a `TimeSource`'s time points name.
template <class C>
struct ChronoClock {
  using type = typename std::remove_cvref_t<std::invoke_result_t<C&>>::clock;
};

template <class C>
requires HasNow<Unwrapped<C>>
struct ChronoClock<C> {
  using type = typename std::remove_cvref_t<decltype(std::declval<Unwrapped<C>&>().now())>::clock;
};

template <class C>
concept NeverThrowingClock = requires(Unwrapped<C>& clock) {
  { clock.now() }
  noexcept;
}
|| (!HasNow<Unwrapped<C>> && std::is_nothrow_invocable_v<C&>);

/// Whether a clock's epoch is the machine's start, which no window should be aligned to.
template <class C>
inline constexpr bool counts_from_boot = std::same_as<C, std::chrono::steady_clock>;

/// Whether a store has to watch for this clock being set back. `C` may be a reference.
template <class C>
inline constexpr bool can_step_back = !counts_from_boot<std::remove_const_t<Unwrapped<C>>>;

/// A clock that is never set back, or one chosen at run time that can say whether it is such.
template <class C>
concept MayBeSteady = !can_step_back<C> || requires(const C& clock) {
  clock.is_never_set_back();
};

template <MayBeSteady C>
bool is_never_set_back([[maybe_unused]] const C& clock) noexcept {
  if constexpr (can_step_back<C>) {
    return clock.is_never_set_back();
  } else {
    return true;
  }
}

/// For a clock that keeps a reading for some time, which must not pass for a step back.
template <class C>
Duration read_clock_afresh(C& clock) {
  if constexpr (requires { clock.read_afresh(); }) {
    return clock.read_afresh();
  } else {
    return read_clock(clock);
  }
}

/// Whether a clock is known to bear being read by several threads at once. A locked `RateLimiter`
/// reads any other only under its lock.
template <class C>
inline constexpr bool is_thread_safe_clock =
    counts_from_boot<C> || std::same_as<C, std::chrono::system_clock>;

}  // namespace detail
}  // namespace sluice
