#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Only ASCII letters are folded, so that the locale has no say.
namespace sluice::detail {

constexpr char lower_case_of(char letter) noexcept {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

inline std::string lower_case_of(std::string_view text) {
  std::string result{text};
  for (char& letter : result) {
    letter = lower_case_of(letter);
  }
  return result;
}

constexpr bool equals_ignoring_case(std::string_view text, std::string_view lower_case) noexcept {
  if (text.size() != lower_case.size()) return false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (lower_case_of(text[at]) != lower_case[at]) return false;
  }
  return true;
}

}  // namespace sluice::detail
