#include "pick/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace sluice::pick {

std::string printable(std::string_view text) {
  const std::string in_quotes = fmt::format("{:?}", text);
  std::string escaped;
  for (const char character : in_quotes.substr(1, in_quotes.size() - 2)) {
    if (character == '"') escaped.pop_back();  // a quote is harmless, so its backslash goes
    escaped.push_back(character);
  }
  return escaped;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  return fmt::format("\"{}{}\"", printable(text.substr(0, longest)),
                     text.size() > longest ? "..." : "");
}

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](unsigned char one, unsigned char other) {
                      return std::tolower(one) == std::tolower(other);
                    });
}

bool all_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string grouped(std::int64_t number) {
  return fmt::format("{}", fmt::group_digits(number));
}

std::string counted(std::int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

}  // namespace sluice::pick
