#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pick/advice/recommendation.hpp"
#include "pick/compare/rule.hpp"
#include "pick/input/read_traffic.hpp"

namespace sluice::pick {

struct Options {
  Rule rule;
  bool suggests_limit = false;  ///< of the rule's rate, only the window is then the user's
  Goal goal = Goal::balanced;
  std::vector<std::string> logs{};  ///< with none, the built-in traffic is used
  ReadOptions read{};
  std::string pattern{};  ///< of the built-in traffic; empty for all
  bool json = false;
  std::optional<std::string> html{};    ///< where to write the page
  std::optional<std::string> policy{};  ///< the file to replay, in place of `rule`
  std::optional<std::string> draft{};   ///< where to write a policy; "-" is the standard output
  std::optional<std::string> help{};    ///< the text to print, where the user asked for it
};

/// The arguments leave out the program's name. Throws std::invalid_argument.
[[nodiscard]] Options parse_options(const std::vector<std::string>& arguments);

}  // namespace sluice::pick
