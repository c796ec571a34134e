#pragma once

#include <string>

#include "pick/comparison.hpp"
#include "pick/recommendation.hpp"
#include "pick/traffic.hpp"

namespace sluice::pick::html {

/// One self-contained page. Replays the traffic again for its plots, and spends the budget on
/// timing threads.
[[nodiscard]] std::string as_page(const Traffic& traffic, const Comparison& comparison,
                                  const Recommendation& recommendation, Duration speed_budget);

}  // namespace sluice::pick::html
