#include "pick/suggestion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "pick/text.hpp"

namespace sluice::pick {
namespace {

constexpr Cost past_any_limit = Rate::max_limit + 1;
constexpr std::int64_t keys_for_a_percentile = 100;

/// Calls `visit` at each of a key's calls with the cost that it offered in the span up to then.
template <class Visit>
void for_each_offered(const Traffic& traffic, const EventsByKey::value_type& positions,
                      Duration span, Visit visit) {
  const auto cost_at = [&](std::size_t position) {
    return std::min(traffic.events[position].cost, past_any_limit);
  };
  Cost offered = 0;
  auto oldest = positions.begin();
  for (const std::size_t position : positions) {
    const Duration now = traffic.events[position].time;
    offered += cost_at(position);
    // The sum cannot overflow: a call also leaves it once the later ones pass any limit alone.
    while (now - traffic.events[*oldest].time >= span ||
           offered - cost_at(*oldest) >= past_any_limit) {
      offered -= cost_at(*oldest++);
    }
    visit(std::min(offered, past_any_limit));
  }
}

/// The smallest valid limit that so many thousandths of the demands stay within. Reorders them.
Cost limit_covering(std::vector<Cost>& demands, int per_mille) {
  const auto last_covered = demands.begin() + ((std::ssize(demands) * per_mille + 999) / 1000 - 1);
  std::nth_element(demands.begin(), last_covered, demands.end());
  return std::clamp<Cost>(*last_covered, 1, Rate::max_limit);
}

Cost limit_for_most_calls(const Traffic& traffic, const EventsByKey& groups, Duration window) {
  std::vector<Cost> demands;
  demands.reserve(traffic.events.size());
  for (const auto& positions : groups) {
    for_each_offered(traffic, positions, window, [&](Cost offered) { demands.push_back(offered); });
  }
  return limit_covering(demands, 990);
}

}  // namespace

Cost offered_peak(const Traffic& traffic, const EventsByKey::value_type& positions, Duration span) {
  Cost peak = 0;
  for_each_offered(traffic, positions, span, [&](Cost offered) { peak = std::max(peak, offered); });
  return peak;
}

Suggestions suggest_limits(const Traffic& traffic, Duration window) {
  const EventsByKey groups = group_by_key(traffic);
  std::vector<Cost> peaks;
  peaks.reserve(groups.size());
  for (const auto& positions : groups)
    peaks.push_back(offered_peak(traffic, positions, window));

  const auto suggest = [&](int per_mille) {
    const Cost limit = limit_covering(peaks, per_mille);
    return SuggestedLimit{
        per_mille, limit,
        std::count_if(peaks.begin(), peaks.end(), [&](Cost peak) { return peak > limit; })};
  };
  Suggestions suggestions{window, {suggest(990), suggest(999), suggest(1000)}};
  if (std::ssize(peaks) < keys_for_a_percentile) {
    suggestions.limit_for_most_calls = limit_for_most_calls(traffic, groups, window);
  }
  return suggestions;
}

Rate rate_to_compare(const Suggestions& suggestions) {
  return {suggestions.limit_for_most_calls.value_or(suggestions.limits.front().limit),
          suggestions.window};
}

std::string explanation(const Suggestions& suggestions, std::int64_t keys) {
  const std::string compared = sluice::to_string(rate_to_compare(suggestions));
  if (!suggestions.limit_for_most_calls) {
    return fmt::format(
        "Each is the smallest limit that so many clients never passed in any window. The "
        "algorithms are compared at {}.",
        compared);
  }
  return fmt::format(
      "With {}, 99% of the clients are all of them, so that limit is the busiest window in the "
      "traffic. The algorithms are compared at {}, which 99% of the calls stay within.",
      keys == 1 ? "one key" : "only " + counted(keys, "key"), compared);
}

}  // namespace sluice::pick
