#pragma once

#include <chrono>

#include <sluice/clock/clock.hpp>

namespace sluice {

/// The default clock: monotonic, and as fine as the system offers.
struct SteadyClock {
  using time_point = std::chrono::steady_clock::time_point;

  [[nodiscard]] static time_point now() noexcept { return std::chrono::steady_clock::now(); }
};

template <>
inline constexpr bool detail::counts_from_boot<SteadyClock> = true;

}  // namespace sluice
