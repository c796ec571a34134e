#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

// For messages that quote what a user wrote, and guess what was meant.
namespace sluice::detail {

inline std::string in_quotes(std::string_view text) {
  return std::string{"\""}.append(text).append("\"");
}

/// Whether at most `slips` make one word of the other. A slip adds, drops or changes a letter, or
/// swaps two neighbours.
inline bool is_within_slips(std::string_view one, std::string_view other, int slips) noexcept {
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
  one.remove_prefix(same);
  other.remove_prefix(same);
  if (one.empty() || other.empty()) {
    return one.size() + other.size() <= static_cast<std::size_t>(slips);
  }
  if (slips == 0) return false;
  const auto fits_after = [&](std::size_t of_one, std::size_t of_other) {
    return is_within_slips(one.substr(of_one), other.substr(of_other), slips - 1);
  };
  const bool is_swap =
      one.size() > 1 && other.size() > 1 && one[0] == other[1] && one[1] == other[0];
  return fits_after(1, 0) || fits_after(0, 1) || fits_after(1, 1) || (is_swap && fits_after(2, 2));
}

}  // namespace sluice::detail
