#pragma once

#include <string>

#include <sluice/policy/config.hpp>

#include "pick/policy/policy_report.hpp"
#include "pick/traffic/traffic.hpp"

// All that needs sluice::Policy or toml++, which take long to compile.
namespace sluice::pick {

/// With its store in memory, whatever the file says. Throws std::invalid_argument.
[[nodiscard]] PolicyConfig read_policy_file(const std::string& path);

/// Runs each event through a Policy at the event's own time, and settles it by its `status` as the
/// HTTP middleware does. Fills in the counts of `report`, whose limits are those of `config`.
void run_policy(const PolicyConfig& config, PolicyReport& report);

}  // namespace sluice::pick
