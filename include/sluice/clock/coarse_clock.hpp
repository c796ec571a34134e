#pragma once

#include <chrono>

#include <sluice/base/tick_clock.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// The time of the kernel's last tick: the cheapest clock, monotonic, and a few milliseconds
/// coarse. Use it with windows that are far longer than `resolution()`.
struct CoarseClock {
  using time_point = std::chrono::time_point<CoarseClock, Duration>;

  [[nodiscard]] static time_point now() noexcept { return time_point{detail::last_tick()}; }

  /// The time between two ticks.
  [[nodiscard]] static Duration resolution() noexcept { return detail::tick_length(); }
};

template <>
inline constexpr bool detail::counts_from_boot<CoarseClock> = true;

}  // namespace sluice
