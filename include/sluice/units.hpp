#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>

namespace sluice {

/// Every length of time, and every clock reading as the time since that clock's epoch.
using Duration = std::chrono::nanoseconds;

/// What a call weighs: requests, tokens, bytes.
using Cost = std::int64_t;

/// The wait that no amount of waiting ends.
inline constexpr Duration never = Duration::max();

/// What may stand for a cost or a limit. A value past the range of `Cost` saturates.
template <class T>
concept WholeNumber = std::integral<T> && !std::same_as<T, bool>;

}  // namespace sluice
