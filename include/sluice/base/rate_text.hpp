#pragma once

#include <chrono>
#include <cstddef>
#include <initializer_list>
#include <string_view>

#include <sluice/base/ascii.hpp>
#include <sluice/base/quantities.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/wide.hpp>

// Reads the text of a rate. docs/algorithms.md gives the grammar.
namespace sluice::detail {

constexpr std::string_view trim(std::string_view text) noexcept {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

/// Removes the first `length` characters of `text` and the blanks after them. Returns the former.
inline std::string_view take_front(std::string_view& text, std::size_t length) noexcept {
  const std::string_view front = text.substr(0, length);
  text = trim(text.substr(front.size()));
  return front;
}

/// Takes a number such as "10", "2.5" or ".5". Takes nothing if `text` starts with none.
inline std::string_view take_number(std::string_view& text) noexcept {
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  if (number.ends_with('.') || number.find('.') != number.rfind('.')) return {};
  return take_front(text, number.size());
}

inline std::string_view take_word(std::string_view& text) noexcept {
  return take_front(text, text.find_first_of("0123456789./ \t\r\n"));
}

/// Whether `word` is one of the `names`, which are in lower case and separated by spaces.
inline bool is_one_of(std::string_view word, std::string_view names) noexcept {
  while (!names.empty()) {
    if (equals_ignoring_case(word, take_word(names))) return true;
  }
  return false;
}

/// The length of the unit with this name, or zero if there is none.
inline Duration unit_length(std::string_view name) noexcept {
  using namespace std::chrono_literals;
  if (is_one_of(name, "ns nsec nsecs nanosecond nanoseconds")) return 1ns;
  if (is_one_of(name, "us usec usecs microsecond microseconds")) return 1us;
  if (is_one_of(name, "\xC2\xB5s \xCE\xBCs")) return 1us;  // the micro sign, and the Greek mu
  if (is_one_of(name, "ms msec msecs millisecond milliseconds")) return 1ms;
  if (is_one_of(name, "s sec secs second seconds")) return 1s;
  if (is_one_of(name, "m min mins minute minutes")) return 1min;
  if (is_one_of(name, "h hr hrs hour hours")) return 1h;
  if (is_one_of(name, "d day days")) return 24h;
  if (is_one_of(name, "w wk wks week weeks")) return 7 * 24h;
  return {};
}

/// Why `name` cannot be the unit of a window. Empty if it can.
inline std::string_view unit_fault(std::string_view name) noexcept {
  if (name.starts_with('M') && is_one_of(name, "m ms")) {
    return "a capital M could mean minute, month, milli or mega; write min or ms";
  }
  if (is_one_of(name, "mo mon month months")) {
    return "months differ in length; write a number of days, such as 30day, or use CalendarWindow";
  }
  if (is_one_of(name, "y yr yrs year years")) {
    return "years differ in length; write a number of days, such as 365day";
  }
  if (unit_length(name).count() != 0) return {};
  return "the window is one unit, or a number and one unit, of ns, us, ms, s, min, h, day or week";
}

/// Whether the point could group thousands, as it does in much of Europe: "1.000", but not "0.125".
inline bool could_group_thousands(std::string_view number) noexcept {
  const std::size_t point = number.find('.');
  return point >= 1 && point <= 3 && number.size() == point + 4 && !number.starts_with('0');
}

/// The product of two numbers that are not negative, or `max_cost` if it is larger.
inline Cost saturating_product(Cost a, Cost b) noexcept {
  return divide_down(multiply(as_unsigned(a), as_unsigned(b)), 1);
}

/// A fraction in lowest terms.
struct Fraction {
  Cost numerator = 0;
  Cost denominator = 1;
};

/// The value of what `take_number` took. A whole number that is too large saturates, and is then
/// out of any range. A fraction with too many digits gets the denominator 0.
inline Fraction to_fraction(std::string_view number) noexcept {
  if (number.find('.') != std::string_view::npos) {
    number = number.substr(0, number.find_last_not_of('0') + 1);
  }
  Fraction value;
  bool is_past_point = false;
  for (const char digit : number) {
    if (digit == '.') {
      is_past_point = true;
      continue;
    }
    const Cost shifted = saturating_product(value.numerator, 10);
    value.numerator = shifted > max_cost - 9 ? max_cost : shifted + (digit - '0');
    if (!is_past_point) continue;
    value.denominator = saturating_product(value.denominator, 10);
    if (value.numerator == max_cost || value.denominator == max_cost) return {0, 0};
  }
  // The denominator is a power of ten, so the two can share no other prime factor.
  for (const Cost prime : {2, 5}) {
    while (value.numerator % prime == 0 && value.denominator % prime == 0) {
      value = {value.numerator / prime, value.denominator / prime};
    }
  }
  return value;
}

/// What a text says, whether or not that is in range; or else why it says nothing.
struct RateText {
  Cost limit = 0;
  Duration window{};
  std::string_view fault{};
};

/// `limit` in `count` times `unit`. A limit of p/q becomes a limit of p in a window q times as
/// long.
inline RateText exact_rate(Fraction limit, Fraction count, Duration unit) noexcept {
  if (limit.denominator == 0 || count.denominator == 0) {
    return {.fault = "a number has too many digits to be read exactly"};
  }
  if (unit.count() % count.denominator != 0) {
    return {.fault = "the window is not a whole number of nanoseconds"};
  }
  const Cost window = saturating_product(count.numerator, unit.count() / count.denominator);
  return {limit.numerator, Duration{saturating_product(window, limit.denominator)}};
}

inline RateText read_rate(std::string_view text) noexcept {
  if (text.find(',') != std::string_view::npos) {
    return {.fault = "a comma could mark decimals or thousands; write 1.5 or 1000"};
  }
  text = trim(text);
  const std::string_view limit = take_number(text);
  if (could_group_thousands(limit)) {
    return {.fault = "the point could mark decimals or thousands; for 1.250 write 1.25 or 1250"};
  }

  // Only these nouns are skipped. Any other word might scale the limit, as "k" or "MB" would.
  std::string_view word = take_word(text);
  if (is_one_of(word, "r req reqs request requests call calls token tokens"))
    word = take_word(text);
  const bool has_separator = word.empty() ? take_front(text, 1) == "/" : is_one_of(word, "per");
  if (limit.empty() || !has_separator) {
    return {.fault = "write a positive number, a slash or \"per\", and a window, such as 100/s"};
  }

  const std::string_view count = take_number(text);
  if (const std::string_view fault = unit_fault(text); !fault.empty()) return {.fault = fault};
  return exact_rate(to_fraction(limit), to_fraction(count.empty() ? "1" : count),
                    unit_length(text));
}

}  // namespace sluice::detail
