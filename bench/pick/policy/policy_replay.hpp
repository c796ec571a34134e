#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sluice/policy/config.hpp>

#include "pick/policy/policy_report.hpp"
#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

/// All that a replay of this policy reads from a log, for ReadOptions::attributes.
[[nodiscard]] std::vector<std::string> attributes_read_by(const PolicyConfig& config);

/// For the limit with the shortest window. A policy from a file has at least one limit.
void warn_of_coarse_times(Traffic& traffic, const PolicyConfig& config);

/// Replays the policy, and notes wherever the log cannot show what it would do.
[[nodiscard]] PolicyReport replay_policy(const Traffic& traffic, PolicyConfig config,
                                         std::string_view file);

}  // namespace sluice::pick
