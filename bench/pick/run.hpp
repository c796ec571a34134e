#pragma once

#include <chrono>
#include <iosfwd>
#include <string>
#include <vector>

namespace sluice::pick {

/// The whole program. Returns its exit status: 0, 1 for a log that cannot be used, or 2 for bad
/// arguments.
[[nodiscard]] int run(const std::vector<std::string>& arguments, std::ostream& output,
                      std::ostream& errors,
                      std::chrono::nanoseconds speed_budget = std::chrono::seconds{1});

}  // namespace sluice::pick
