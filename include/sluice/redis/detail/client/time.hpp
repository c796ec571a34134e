#pragma once

#include <chrono>

namespace sluice::detail::redis {

using Time = std::chrono::steady_clock::time_point;

inline Time now() noexcept {
  return std::chrono::steady_clock::now();
}

}  // namespace sluice::detail::redis
