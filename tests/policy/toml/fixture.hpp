#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include <sluice/policy/toml.hpp>

#include "support/refusal.hpp"

namespace sluice::testing {

using namespace std::chrono_literals;

inline const std::string one_limit = "[[limit]]\nname = 'a'\nrate = '2/min'\n";

inline std::filesystem::path in_project(std::string_view path) {
  return std::filesystem::path{SLUICE_PROJECT_FOLDER} / path;
}

inline std::string project_text(std::string_view path) {
  return detail::policy_file::read_text(in_project(path));
}

inline std::filesystem::path saved(std::filesystem::path path, std::string_view text) {
  std::ofstream{path, std::ios::binary} << text;
  return path;
}

inline PolicyConfig parsed(std::string_view text) {
  return parse_policy(text, "p.toml");
}

/// The message, or nothing if the text is a policy.
inline std::string refusal_of(std::string_view text) {
  try {
    parsed(text);
    return {};
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

}  // namespace sluice::testing
