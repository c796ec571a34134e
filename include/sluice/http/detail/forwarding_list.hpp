#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>

#include <sluice/base/ascii.hpp>
#include <sluice/http/detail/address.hpp>

// The syntax of X-Forwarded-For and Forwarded. Both are read from the right, where the proxies
// write. So nothing that the client wrote, not even an open quote, changes how their part is read.
namespace sluice::detail {

constexpr std::string_view without_blanks(std::string_view text) noexcept {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Removes the last element from `list` and returns it. A separator in a quoted string is text.
constexpr std::string_view pop_last_element(std::string_view& list, char separator) noexcept {
  bool is_quoted = false;
  std::size_t start = list.size();
  for (; start > 0 && (is_quoted || list[start - 1] != separator); --start) {
    // An opening quote follows `=`, so within a string a quote after a backslash is an escaped one.
    const bool is_escaped = is_quoted && start > 1 && list[start - 2] == '\\';
    if (list[start - 1] == '"' && !is_escaped) is_quoted = !is_quoted;
  }
  const std::string_view element = list.substr(start);
  list = list.substr(0, start == 0 ? 0 : start - 1);
  return without_blanks(element);
}

/// The address in an element of `Forwarded` (RFC 7239), such as
/// `for="[2001:db8::1]:80";proto=http`. There is none if `for` is missing, repeated, `unknown` or
/// obfuscated.
inline std::optional<Address> parse_forwarded_element(std::string_view element) noexcept {
  constexpr std::string_view name = "for=";
  std::optional<std::string_view> node;
  while (!element.empty()) {
    const std::string_view pair = pop_last_element(element, ';');
    if (!equals_ignoring_case(pair.substr(0, name.size()), name)) continue;
    if (node) return std::nullopt;
    node = pair.substr(name.size());
  }
  if (!node) return std::nullopt;
  if (node->size() >= 2 && node->starts_with('"') && node->ends_with('"')) {
    node = node->substr(1, node->size() - 2);
  }
  const std::size_t obfuscated_port = node->find(":_");
  return Address::parse_endpoint(node->substr(0, obfuscated_port));
}

}  // namespace sluice::detail
