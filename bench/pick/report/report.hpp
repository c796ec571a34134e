#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pick/advice/recommendation.hpp"
#include "pick/advice/routes.hpp"
#include "pick/advice/suggested_limits.hpp"
#include "pick/compare/comparison.hpp"
#include "pick/traffic/calls_by_key.hpp"
#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

/// The answer about one rule. The table, the JSON and the page all show this.
struct Report {
  const Traffic& traffic;
  Groups groups;
  Comparison comparison;
  Recommendation pick;
  std::optional<Suggestions> suggestions{};  ///< where the user gave no limit
  std::optional<Routes> routes{};            ///< beside those, where the log has paths
};

/// Such as "5/min for each key denies 12 of 3,000 calls (0.4%), from 2 of the 70 keys".
[[nodiscard]] std::string headline(const Report& report);

/// Those about the traffic, and one about calls that nothing can admit.
[[nodiscard]] std::vector<std::string> warnings_of(const Report& report);

/// Such as "sliding_window in a KeyedLimiter".
[[nodiscard]] std::string name_of_pick(const Report& report);

}  // namespace sluice::pick
