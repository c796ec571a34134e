#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

[[nodiscard]] std::vector<std::string> pattern_names();

/// Seeded traffic scaled to the rate, with one key for each pattern. A name from pattern_names()
/// keeps that pattern alone.
[[nodiscard]] Traffic built_in_traffic(Rate rate, std::string_view only_pattern = {});

}  // namespace sluice::pick
