#pragma once

#include <chrono>
#include <concepts>

#include <sluice/base/explain.hpp>
#include <sluice/base/quantities.hpp>

namespace sluice {

/// Every length of time, and every clock reading as the time since that clock's epoch.
using Duration = detail::Duration;  // std::chrono::nanoseconds

/// What a call weighs: requests, tokens, bytes.
using Cost = detail::Cost;  // std::int64_t

/// The wait that no amount of waiting ends.
inline constexpr Duration never = Duration::max();

/// What may stand for a cost or a limit. A value past the range of `Cost` saturates.
template <class T>
concept WholeNumber = detail::holds_or_explain(
    std::integral<T> && !std::same_as<T, bool>,
    "sluice: a cost or a limit is an integer. Round it, or count in smaller units.");

namespace detail {

template <class T>
concept Number = std::integral<T> || std::floating_point<T>;

template <class T>
concept DeducesAsDuration = requires(T value) {
  std::chrono::duration_cast<Duration>(value);
};

}  // namespace detail

/// Any `std::chrono::duration`. A value past the range of `Duration` saturates.
template <class T>
concept ChronoDuration = detail::holds_or_explain(
    detail::DeducesAsDuration<T>,
    "sluice: a length of time needs a unit, such as 60s or std::chrono::seconds{60}.");

}  // namespace sluice
