#pragma once

#include <array>
#include <chrono>
#include <string>
#include <string_view>

#include <sluice/detail/base/quantities.hpp>

namespace sluice::detail {

struct TimeUnit {
  std::string_view symbol;
  std::string_view word;
  Duration length;
};

/// Longest first.
inline constexpr std::array<TimeUnit, 7> time_units{{
    {"day", "d", std::chrono::hours{24}},
    {"h", "hour", std::chrono::hours{1}},
    {"min", "minute", std::chrono::minutes{1}},
    {"s", "second", std::chrono::seconds{1}},
    {"ms", "millisecond", std::chrono::milliseconds{1}},
    {"us", "\xC2\xB5s", std::chrono::microseconds{1}},
    {"ns", "nanosecond", Duration{1}},
}};

/// The longest unit of which `length` is a whole number.
constexpr TimeUnit natural_unit(Duration length) noexcept {
  for (const TimeUnit& unit : time_units) {
    if (length.count() != 0 && (length % unit.length).count() == 0) return unit;
  }
  return time_units.back();
}

/// "250ms", "10s", "3653day".
inline std::string duration_text(Duration length) {
  const TimeUnit unit = natural_unit(length);
  return std::to_string(length / unit.length).append(unit.symbol);
}

}  // namespace sluice::detail
