#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <filesystem>
#include <string_view>

#include <sluice/policy.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/toml/document.hpp>
#include <sluice/policy/detail/toml/reader.hpp>
#include <sluice/policy/detail/toml/store_text.hpp>

// Reads the policy file of docs/policy.md. Link `sluice::toml`.
namespace sluice {

/// Refuses a bad policy with `std::invalid_argument`, whose text is
/// `sluice: FILE:LINE: what is wrong: what to write`. `file_name` is only for that text.
[[nodiscard]] inline PolicyConfig parse_policy(std::string_view text, std::string_view file_name) {
  namespace file = detail::policy_file;
  return file::read_config(text, file_name, file::StoreUse::open);
}

/// As `parse_policy`, and it also refuses a file that cannot be read. A relative `file:FOLDER`
/// starts at the folder of `path`.
[[nodiscard]] inline PolicyConfig read_policy(const std::filesystem::path& path) {
  namespace file = detail::policy_file;
  PolicyConfig config = parse_policy(file::read_text(path), path.string());
  config.store = file::store_beside(path, config.store);
  return config;
}

namespace detail {

/// For the picker, which replays a production file without that file's environment. The policy is
/// checked as far as it can be without expanding `store`, and is then in memory.
[[nodiscard]] inline PolicyConfig read_policy_for_replay(const std::filesystem::path& path) {
  return policy_file::read_config(policy_file::read_text(path), path.string(),
                                  policy_file::StoreUse::replace_by_memory);
}

}  // namespace detail
}  // namespace sluice
