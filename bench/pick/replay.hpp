#pragma once

#include <cstddef>
#include <optional>

#include "pick/figures.hpp"
#include "pick/rule.hpp"
#include "pick/traffic.hpp"

namespace sluice::pick {

struct Replay {
  Verdicts verdicts;
  std::size_t state_bytes = 0;  ///< the most that one key held at any time, heap included
};

/// Runs each key's events through a RateLimiter in its fresh state, on a ManualClock set to their
/// times. Gives nothing if the lock cannot hold the algorithm's limit.
[[nodiscard]] std::optional<Replay> replay(const Traffic& traffic, const EventsByKey& groups,
                                           const AnyAlgorithm& algorithm, LockKind lock);

}  // namespace sluice::pick
