#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pick/advice/routes.hpp"
#include "pick/advice/suggested_limits.hpp"
#include "pick/input/read_traffic.hpp"

namespace sluice::pick {

/// How the log was read, in a policy's terms.
struct DraftSettings {
  std::vector<std::string> per{};
  std::optional<std::string> cost{};  ///< an attribute
  ClientOptions clients{};
  bool is_filtered = false;  ///< by --only or --skip
};

[[nodiscard]] DraftSettings draft_settings(const ReadOptions& options, const Traffic& traffic);

/// A commented policy file with these suggestions, and those for any routes. Throws
/// std::runtime_error if a setting names a field that a policy cannot.
[[nodiscard]] std::string draft_policy(const Traffic& traffic, const Suggestions& suggestions,
                                       const std::optional<Routes>& found_routes,
                                       const DraftSettings& settings);

}  // namespace sluice::pick
