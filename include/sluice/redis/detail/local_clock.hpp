#pragma once

#include <chrono>
#include <functional>

#include <sluice/detail/base/saturate.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// Measures lengths of time in this process: on the option `now`, or else on the steady clock.
struct LocalClock {
  std::function<Duration()> given;

  [[nodiscard]] Duration now() const {
    return given ? given() : to_duration(std::chrono::steady_clock::now().time_since_epoch());
  }
};

}  // namespace sluice::detail
