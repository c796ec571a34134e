#pragma once

#include <chrono>

namespace sluice {

/// Unix time, for windows aligned to the wall clock. It can be set back, which grants nothing.
struct SystemClock {
  using time_point = std::chrono::system_clock::time_point;

  [[nodiscard]] static time_point now() noexcept { return std::chrono::system_clock::now(); }
};

}  // namespace sluice
