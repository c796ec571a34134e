#include "pick/text/strings.hpp"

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

std::string cause_of(const std::exception& refusal) {
  constexpr std::string_view library = "sluice: ";
  const std::string_view message = refusal.what();
  return printable(message.substr(message.starts_with(library) ? library.size() : 0));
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

std::string share_text(std::int64_t part, std::int64_t whole, std::string_view noun) {
  if (part == 0) return "none of " + counted(whole, noun);
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  std::string share = fmt::format("{:.1f}%", percent);
  if (percent < 0.1) share = "under 0.1%";
  if (percent > 99.9 && part < whole) share = "over 99.9%";
  return fmt::format("{} of {} ({})", grouped(part), counted(whole, noun), share);
}

}  // namespace sluice::pick
