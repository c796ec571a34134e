#include "pick/advice/suggested_limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <vector>

#include "pick/compare/offered_load.hpp"
#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

constexpr std::int64_t keys_for_a_percentile = 100;

/// The least that so many thousandths of the demands stay within. Reorders them.
Cost demand_covering(std::vector<Cost>& demands, int per_mille) {
  const auto last_covered = demands.begin() + ((std::ssize(demands) * per_mille + 999) / 1000 - 1);
  std::nth_element(demands.begin(), last_covered, demands.end());
  return *last_covered;
}

Cost as_valid_limit(Cost demand) {
  return std::clamp<Cost>(demand, 1, Rate::max_limit);
}

Cost limit_for_most_calls(Groups groups, Duration window) {
  std::vector<Cost> demands;
  for (const Calls calls : groups) {
    for_each_offered(calls, window, [&](Cost offered) { demands.push_back(offered); });
  }
  return as_valid_limit(demand_covering(demands, 990));
}

}  // namespace

Suggestions suggest_limits(Groups groups, Duration window) {
  Suggestions suggestions{.window = window, .clients = std::ssize(groups)};
  std::vector<Cost> peaks;
  peaks.reserve(groups.size());
  for (const Calls calls : groups) {
    suggestions.calls += std::ssize(calls);
    peaks.push_back(offered_peak(calls, window));
  }

  const auto suggest = [&](int per_mille) {
    const Cost demand = demand_covering(peaks, per_mille);
    const Cost limit = as_valid_limit(demand);
    return SuggestedLimit{
        per_mille, limit,
        std::count_if(peaks.begin(), peaks.end(), [&](Cost peak) { return peak > limit; }),
        demand > limit};
  };
  suggestions.limits = {suggest(990), suggest(999), suggest(1000)};
  if (suggestions.clients < keys_for_a_percentile) {
    suggestions.limit_for_most_calls = limit_for_most_calls(groups, window);
  }
  return suggestions;
}

Rate rate_to_compare(const Suggestions& suggestions) {
  return {suggestions.limit_for_most_calls.value_or(suggestions.limits.front().limit),
          suggestions.window};
}

Cost with_headroom(Cost limit) {
  // The oldest entry holds at most a hundredth of the limit, and not all of that has expired.
  const auto sure_room = [](Cost whole) { return whole - std::max<Cost>(whole / 100 - 1, 0); };
  Cost enough = limit;
  while (sure_room(enough) < limit)
    enough += limit - sure_room(enough);
  return as_valid_limit(enough);
}

std::vector<SuggestedLimit> distinct_limits(const Suggestions& suggestions) {
  std::vector<SuggestedLimit> limits;
  for (const SuggestedLimit& each : suggestions.limits) {
    if (!limits.empty() && limits.back().limit == each.limit) limits.pop_back();
    limits.push_back(each);
  }
  return limits;
}

std::string promise_of(const SuggestedLimit& suggested, const Suggestions& suggestions) {
  const std::string limit = suggestions.text_of(suggested.limit);
  if (suggested.falls_short) {
    return fmt::format("{} is the highest limit there is, and still denies {}", limit,
                       counted(suggested.clients_touched, "client"));
  }
  const int per_mille = suggested.clients_per_mille;
  return fmt::format("{} leaves {} of the clients untouched{}", limit,
                     per_mille == 1000 ? "all" : fmt::format("{:g}%", per_mille / 10.0),
                     suggested.clients_touched == 0
                         ? ""
                         : fmt::format(" (all but {})", grouped(suggested.clients_touched)));
}

std::string explanation(const Suggestions& suggestions) {
  const std::string compared = sluice::to_string(rate_to_compare(suggestions));
  if (suggestions.limits.back().falls_short) {
    return fmt::format(
        "Some costs are too large for any limit; check that --cost names the right field. The "
        "algorithms are compared at {}.",
        compared);
  }
  const Cost highest = suggestions.limits.back().limit;
  const char* const headroom =
      with_headroom(highest) > highest
          ? " For a client with over 100 calls in a window, sliding_window needs up to 1% more."
          : "";
  if (!suggestions.limit_for_most_calls) {
    return fmt::format(
        "Each is the smallest limit that so many clients never passed in any window.{} The "
        "algorithms are compared at {}.",
        headroom, compared);
  }
  return fmt::format(
      "With {}, 99% of the clients are all of them, so that limit is the busiest window in the "
      "traffic.{} The algorithms are compared at {}, which 99% of the calls stay within.",
      suggestions.clients == 1 ? "one key" : "only " + counted(suggestions.clients, "key"),
      headroom, compared);
}

}  // namespace sluice::pick
