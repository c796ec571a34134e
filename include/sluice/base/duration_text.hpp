#pragma once

#include <array>
#include <chrono>
#include <string>
#include <string_view>

#include <sluice/base/quantities.hpp>

namespace sluice::detail {

struct TimeUnit {
  std::string_view symbol;
  Duration length;
};

/// The units in which a duration is printed, longest first.
inline constexpr std::array<TimeUnit, 7> time_units{{
    {"day", std::chrono::hours{24}},
    {"h", std::chrono::hours{1}},
    {"min", std::chrono::minutes{1}},
    {"s", std::chrono::seconds{1}},
    {"ms", std::chrono::milliseconds{1}},
    {"us", std::chrono::microseconds{1}},
    {"ns", Duration{1}},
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
