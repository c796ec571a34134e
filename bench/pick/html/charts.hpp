#pragma once

#include <string>
#include <vector>

#include "pick/comparison.hpp"
#include "pick/html/plot.hpp"
#include "pick/recommendation.hpp"

namespace sluice::pick::html {

/// Plots that answer one question.
struct Chart {
  std::string heading;
  std::string how_to_read;
  std::vector<Plot> plots;
};

/// What the charts are about.
struct Subject {
  const Traffic& traffic;
  const EventsByKey& groups;
  const Comparison& comparison;
  const Recommendation& pick;
};

[[nodiscard]] Chart traffic_chart(const Subject& subject);
[[nodiscard]] Chart burst_chart(const Subject& subject);
[[nodiscard]] Chart memory_chart(const Subject& subject);
[[nodiscard]] Chart threads_chart(const Subject& subject, Duration budget);
[[nodiscard]] Chart limits_chart(const Subject& subject);

}  // namespace sluice::pick::html
