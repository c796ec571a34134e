#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// How large a policy may be, however it was written. docs/policy.md states these.
namespace sluice::detail {

inline constexpr std::size_t most_limits = 10'000;
inline constexpr std::size_t most_attributes = 1'000;
inline constexpr std::size_t most_attributes_in_key = 64;
inline constexpr std::size_t longest_attribute = 128;
inline constexpr std::size_t longest_value = 8'192;

inline constexpr std::string_view attribute_too_long =
    "the name of an attribute has over 128 bytes: write a shorter one";
inline constexpr std::string_view value_too_long =
    "a text has over 8192 bytes: write a shorter one, or a list";

/// A cause quotes near its start and advises at its end, so a long one loses its middle.
inline std::string shortened(std::string cause) {
  constexpr std::size_t head = 120;
  constexpr std::size_t tail = 280;
  if (cause.size() <= head + tail) return cause;
  const auto letter_start = [&](std::size_t at) {
    while (at > 0 && (static_cast<unsigned char>(cause[at]) & 0xC0) == 0x80)
      --at;
    return at;
  };
  return cause.substr(0, letter_start(head))
      .append("...")
      .append(cause, letter_start(cause.size() - tail), tail + 3);
}

}  // namespace sluice::detail
