#include "pick/ring_buckets.hpp"

#include <array>
#include <iterator>
#include <string_view>
#include <utility>
#include <vector>

#include "pick/replay.hpp"
#include "pick/suggestion.hpp"

namespace sluice::pick {
namespace {

constexpr std::array<std::int64_t, 10> bucket_counts{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000};

/// The keys are replayed in batches, so that too few buckets are found out early.
using Batches = std::array<EventsByKey, 16>;

/// No ring looks back further than two windows, so the other keys are never denied or over.
Batches keys_near_the_limit(const Traffic& traffic, Rate rate) {
  Batches batches;
  EventsByKey groups = group_by_key(traffic);
  for (std::size_t key = 0; key < groups.size(); ++key) {
    if (offered_peak(traffic, groups[key], 2 * rate.window()) > rate.limit()) {
      batches.at(key * batches.size() / groups.size()).push_back(std::move(groups[key]));
    }
  }
  return batches;
}

bool has_enough_buckets(const Traffic& traffic, const Batches& batches, const AnyAlgorithm& ring) {
  const Rate rate = ring.rate();
  const std::int64_t events = std::ssize(traffic.events);
  Figures total{.admitted = events};
  for (const EventsByKey& batch : batches) {
    const Verdicts verdicts = replay(traffic, batch, ring, LockKind::mutex).value().verdicts;
    const Figures figures = judge(traffic, batch, verdicts, rate);
    total.needless_denials += figures.needless_denials;
    total.admitted += figures.admitted;
    for (const auto& positions : batch)
      total.admitted -= std::ssize(positions);

    // Too many even if all the calls were denied: no later batch can make up for that.
    if (!denies_few_needlessly({.needless_denials = total.needless_denials}, events)) return false;
    if (figures.worst_window * 100 > rate.limit() * (100 + tolerated_excess_percent)) return false;
  }
  return denies_few_needlessly(total, events);
}

}  // namespace

EnoughBuckets find_enough_buckets(const Traffic& traffic, Rate rate) {
  const Batches batches = keys_near_the_limit(traffic, rate);
  const auto fewest_for = [&](std::string_view name) -> std::optional<std::int64_t> {
    for (const std::int64_t buckets : bucket_counts) {
      if (has_enough_buckets(traffic, batches, make_algorithm(name, {rate, buckets})))
        return buckets;
    }
    return std::nullopt;
  };
  return {.ring = fewest_for("ring_window"), .strict_ring = fewest_for("ring_window_strict")};
}

}  // namespace sluice::pick
