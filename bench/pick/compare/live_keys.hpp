#pragma once

#include <cstdint>
#include <span>

#include "pick/traffic/calls_by_key.hpp"

namespace sluice::pick {

/// A span of time in which something always counted against a key.
struct LiveSpan {
  Duration start;
  Duration end;  ///< the first instant at which nothing does
  Calls calls;   ///< the key's, from the one that began the span to its last of all
};

struct LivePeak {
  std::int64_t keys = 0;
  Duration time{};  ///< the first at which so many were live
};

/// The most spans that hold one instant. Their order does not matter.
[[nodiscard]] LivePeak live_peak(std::span<const LiveSpan> spans);

}  // namespace sluice::pick
