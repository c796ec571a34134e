#pragma once

#include <chrono>

#include <sluice/clock/clock.hpp>

namespace sluice {

/// Unix time, for windows aligned to the wall clock. It can be set back, which grants nothing.
struct SystemClock {
  using time_point = std::chrono::system_clock::time_point;

  [[nodiscard]] static time_point now() noexcept { return std::chrono::system_clock::now(); }
};

template <>
inline constexpr bool detail::is_thread_safe_clock<SystemClock> = true;

}  // namespace sluice
