#pragma once

#include <chrono>
#include <string>

#include "pick/input/time_parser.hpp"

namespace sluice::pick {

// The values of the flags about times. Each throws std::invalid_argument, naming its flag.
[[nodiscard]] TimeUnit time_unit_from(const std::string& name);
[[nodiscard]] DateOrder date_order_from(const std::string& name);
[[nodiscard]] std::chrono::seconds zone_from(const std::string& zone);

}  // namespace sluice::pick
