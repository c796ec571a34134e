#pragma once

#include <cstdint>
#include <optional>

#include "pick/figures.hpp"
#include "pick/traffic.hpp"

namespace sluice::pick {

/// The share of the calls that an algorithm may deny needlessly and still count as accurate.
inline constexpr std::int64_t tolerated_denials_percent = 1;
/// How far past the limit the worst window of a ring that is not strict may be.
inline constexpr std::int64_t tolerated_excess_percent = 10;

[[nodiscard]] bool denies_few_needlessly(const Figures& figures, std::int64_t events);

/// The fewest of 1, 2, 5, 10 ... 1,000 buckets that keep within those bounds; empty if none does.
struct EnoughBuckets {
  std::optional<std::int64_t> ring{};
  std::optional<std::int64_t> strict_ring{};
};

/// Replays both rings with ever more buckets.
[[nodiscard]] EnoughBuckets find_enough_buckets(const Traffic& traffic, const EventsByKey& groups,
                                                Rate rate);

}  // namespace sluice::pick
