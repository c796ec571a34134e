#pragma once

#include <cstddef>
#include <cstdint>

#include "pick/figures.hpp"
#include "pick/rule.hpp"
#include "pick/traffic.hpp"
#include "pick/waits.hpp"

namespace sluice::pick {

/// What a KeyedLimiter needed for the whole traffic.
struct TableCosts {
  std::int64_t peak_live_keys = 0;  ///< the most keys against which anything counted at once
  std::size_t bytes = 0;            ///< the highest of its readings of state_bytes()
};

struct KeyedReplay {
  Verdicts verdicts;
  TableCosts table{};
  Waits waits{};
};

/// Runs the events through one KeyedLimiter with room for every key, on a ManualClock set to their
/// times.
[[nodiscard]] KeyedReplay replay_keyed(const Traffic& traffic, const AnyAlgorithm& algorithm);

}  // namespace sluice::pick
