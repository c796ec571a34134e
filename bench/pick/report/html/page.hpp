#pragma once

#include <string>

#include "pick/policy/policy_report.hpp"
#include "pick/report/report.hpp"

// Each page is self-contained.
namespace sluice::pick::html {

/// Replays the traffic again for its plots, and may spend the budget on timing threads.
[[nodiscard]] std::string as_page(const Report& report, Duration speed_budget);

[[nodiscard]] std::string as_page(const PolicyReport& report);

}  // namespace sluice::pick::html
