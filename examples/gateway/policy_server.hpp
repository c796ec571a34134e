#pragma once

#include <string>

namespace gateway {

/// Answers every path behind the policy in `file`, until SIGINT or SIGTERM. It serves the counters
/// at /metrics, and reads the file again on SIGHUP.
void serve_policy(const std::string& file, int port);

}  // namespace gateway
