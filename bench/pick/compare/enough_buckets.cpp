#include "pick/compare/enough_buckets.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>

#include "pick/compare/replay.hpp"

namespace sluice::pick {
namespace {

constexpr std::array<std::int64_t, 10> bucket_counts{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000};

/// The keys are replayed in so many batches, so that too few buckets are found out early.
constexpr std::size_t batch_count = 16;

bool is_tolerated(const Figures& figures, const Rule& rule) {
  const auto is_within = [](Cost worst_window, Rate rate) {
    return worst_window * 100 <= rate.limit() * (100 + tolerated_excess_percent);
  };
  return is_within(figures.worst_window, rule.rate) &&
         std::equal(figures.further_worst_windows.begin(), figures.further_worst_windows.end(),
                    rule.further_rates.begin(), is_within);
}

bool has_enough_buckets(const Traffic& traffic, Groups keys, std::string_view ring,
                        const Rule& rule) {
  const std::int64_t events = std::ssize(traffic.events);
  const std::size_t batch_size = keys.size() / batch_count + 1;
  Figures total{.admitted = events};
  while (!keys.empty()) {
    const Groups batch = keys.first(std::min(batch_size, keys.size()));
    keys = keys.subspan(batch.size());
    total = judge(batch, verdicts_of(traffic, batch, ring, rule), rule, total);
    total.admitted -= static_cast<std::int64_t>(call_count(batch));

    // Too many even if all the calls were denied: no later batch can make up for that.
    if (!denies_few_needlessly({.needless_denials = total.needless_denials}, events)) return false;
    if (!is_tolerated(total, rule)) return false;
  }
  return denies_few_needlessly(total, events);
}

}  // namespace

EnoughBuckets find_enough_buckets(const Traffic& traffic, Groups busy_keys, Rule rule) {
  const auto fewest_for = [&](std::string_view ring) -> std::optional<std::int64_t> {
    for (const std::int64_t buckets : bucket_counts) {
      rule.buckets = buckets;
      if (has_enough_buckets(traffic, busy_keys, ring, rule)) return buckets;
    }
    return std::nullopt;
  };
  return {.ring = fewest_for("ring_window"), .strict_ring = fewest_for("ring_window_strict")};
}

}  // namespace sluice::pick
