#pragma once

#include <cstdint>
#include <optional>

#include "pick/compare/rule.hpp"
#include "pick/traffic/calls_by_key.hpp"

namespace sluice::pick {

/// How far past the limit the worst window of a ring that is not strict may be.
inline constexpr std::int64_t tolerated_excess_percent = 10;

/// The fewest of 1, 2, 5, 10 ... 1,000 buckets that keep within that, and give few needless
/// denials; empty if none does.
struct EnoughBuckets {
  std::optional<std::int64_t> ring{};
  std::optional<std::int64_t> strict_ring{};
};

/// Replays both rings with ever more buckets. The quiet keys would make no difference.
[[nodiscard]] EnoughBuckets find_enough_buckets(const Traffic& traffic, Groups busy_keys,
                                                Rule rule);

}  // namespace sluice::pick
