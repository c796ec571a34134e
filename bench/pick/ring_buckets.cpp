#include "pick/ring_buckets.hpp"

#include <array>
#include <iterator>
#include <string_view>

#include "pick/replay.hpp"
#include "pick/suggestion.hpp"

namespace sluice::pick {
namespace {

constexpr std::array<std::int64_t, 10> bucket_counts{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000};

/// No ring looks back further than two windows, so the other keys are never denied or over.
EventsByKey keys_near_the_limit(const Traffic& traffic, const EventsByKey& groups, Rate rate) {
  EventsByKey near;
  for (const auto& positions : groups) {
    if (offered_peak(traffic, positions, 2 * rate.window()) > rate.limit()) {
      near.push_back(positions);
    }
  }
  return near;
}

}  // namespace

bool denies_few_needlessly(const Figures& figures, std::int64_t events) {
  return figures.needless_denials * 100 <= events * tolerated_denials_percent;
}

EnoughBuckets find_enough_buckets(const Traffic& traffic, const EventsByKey& groups, Rate rate) {
  const EventsByKey near = keys_near_the_limit(traffic, groups, rate);
  const auto fewest_for = [&](std::string_view name) -> std::optional<std::int64_t> {
    for (const std::int64_t buckets : bucket_counts) {
      const Replay replayed =
          replay(traffic, near, make_algorithm(name, {rate, buckets}), LockKind::mutex).value();
      const Figures figures = judge(traffic, near, replayed.verdicts, rate);
      if (denies_few_needlessly(figures, std::ssize(traffic.events)) &&
          figures.worst_window * 100 <= rate.limit() * (100 + tolerated_excess_percent)) {
        return buckets;
      }
    }
    return std::nullopt;
  };
  return {.ring = fewest_for("ring_window"), .strict_ring = fewest_for("ring_window_strict")};
}

}  // namespace sluice::pick
