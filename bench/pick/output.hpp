#pragma once

#include <string>

#include "pick/comparison.hpp"
#include "pick/recommendation.hpp"

namespace sluice::pick {

/// For a terminal of 100 columns.
[[nodiscard]] std::string as_table(const Comparison& comparison,
                                   const Recommendation& recommendation);

[[nodiscard]] std::string as_json(const Comparison& comparison,
                                  const Recommendation& recommendation);

}  // namespace sluice::pick
