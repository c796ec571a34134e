#pragma once

#include <string>

#include "pick/policy/policy_report.hpp"
#include "pick/report/report.hpp"

namespace sluice::pick {

/// For a terminal of 100 columns.
[[nodiscard]] std::string as_table(const Report& report);
[[nodiscard]] std::string as_table(const PolicyReport& report);

[[nodiscard]] std::string as_json(const Report& report);
[[nodiscard]] std::string as_json(const PolicyReport& report);

}  // namespace sluice::pick
