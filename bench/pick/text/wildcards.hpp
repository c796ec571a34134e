#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/policy/detail/pattern.hpp>

namespace sluice::pick {

/// For one text and one pattern, where a policy's index would not repay its building. The earliest
/// place for a literal leaves the most room for the next, so it never goes back.
[[nodiscard]] inline bool fits_pattern(std::string_view text,
                                       const sluice::detail::Pattern& pattern) {
  const std::vector<std::string>& literals = pattern.literals();
  if (literals.size() == 1) return text == literals.front();
  if (!text.starts_with(literals.front())) return false;
  text.remove_prefix(literals.front().size());
  if (!text.ends_with(literals.back())) return false;
  text.remove_suffix(literals.back().size());
  for (std::size_t index = 1; index + 1 < literals.size(); ++index) {
    const std::size_t at = text.find(literals[index]);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + literals[index].size());
  }
  return true;
}

}  // namespace sluice::pick
