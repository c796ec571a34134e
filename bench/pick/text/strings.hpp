#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

namespace sluice::pick {

/// Escapes every byte that a terminal could act on, or that is no valid UTF-8.
[[nodiscard]] std::string printable(std::string_view text);

/// A user's text for a message: printable, in quotes, and cut short if it is long.
[[nodiscard]] std::string excerpt(std::string_view text);

/// The message of one of the library's refusals: printable, and without the library's name.
[[nodiscard]] std::string cause_of(const std::exception& refusal);

[[nodiscard]] std::string_view trimmed(std::string_view text);
[[nodiscard]] bool equal_ignoring_case(std::string_view left, std::string_view right);

/// True for one or more ASCII digits and nothing else.
[[nodiscard]] bool all_digits(std::string_view text);

/// 1234567 as "1,234,567".
[[nodiscard]] std::string grouped(std::int64_t number);

/// "1 call", "2,000 calls".
[[nodiscard]] std::string counted(std::int64_t number, std::string_view noun);

/// "none of 3,000 calls", "12 of 3,000 calls (0.4%)".
[[nodiscard]] std::string share_text(std::int64_t part, std::int64_t whole, std::string_view noun);

}  // namespace sluice::pick
