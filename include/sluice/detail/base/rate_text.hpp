#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string_view>
#include <system_error>

#include <sluice/detail/base/duration_text.hpp>
#include <sluice/detail/base/quantities.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/base/wide.hpp>

namespace sluice::detail {

constexpr std::string_view trim(std::string_view text) noexcept {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

/// Takes a whole number off the front of `text`, saturating.
inline std::optional<Cost> take_number(std::string_view& text) noexcept {
  Cost number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc::result_out_of_range) number = text[0] == '-' ? -max_cost : max_cost;
  text = trim(text.substr(static_cast<std::size_t>(end - text.data())));
  return number;
}

/// "s", "10s" or "250 ms".
inline std::optional<Duration> parse_window(std::string_view text) noexcept {
  const Cost count = take_number(text).value_or(1);
  for (const TimeUnit& unit : time_units) {
    if (count >= 0 && (text == unit.symbol || text == unit.word)) {
      return Duration{divide_down(multiply(as_unsigned(count), as_unsigned(unit.length)), 1)};
    }
  }
  return std::nullopt;
}

/// What a text says, whether or not that is in range; or else why it says nothing.
struct RateText {
  Cost limit = 0;
  Duration window{};
  std::string_view fault{};
};

inline RateText read_rate(std::string_view text) noexcept {
  text = trim(text);
  const std::optional<Cost> limit = take_number(text);
  if (!limit || !text.starts_with('/')) {
    return {.fault = "write a whole number, a slash and a window, such as 100/s or 5/10min"};
  }
  const std::optional<Duration> window = parse_window(trim(text.substr(1)));
  if (!window) return {.fault = "the window is a whole number of ns, us, ms, s, min, h or day"};
  return {*limit, *window};
}

}  // namespace sluice::detail
