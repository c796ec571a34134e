#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace sluice::pick {

struct TimeUnit {
  std::string_view name;
  std::chrono::nanoseconds length;
};

inline constexpr std::array<TimeUnit, 4> time_units{{{"s", std::chrono::seconds{1}},
                                                     {"ms", std::chrono::milliseconds{1}},
                                                     {"us", std::chrono::microseconds{1}},
                                                     {"ns", std::chrono::nanoseconds{1}}}};

/// Reads the times of one field, exactly to the nanosecond.
class TimeParser {
 public:
  /// With no unit, a number is taken only if it is a plausible Unix time in seconds.
  explicit TimeParser(std::optional<TimeUnit> unit) : unit_{unit} {}

  /// The time since the Unix epoch. Throws BadValue.
  [[nodiscard]] std::chrono::nanoseconds parse(std::string_view text);

  /// How the last time was understood.
  [[nodiscard]] std::string form() const;

 private:
  enum class Form { none, number, date_with_zone, date_without_zone };

  std::chrono::nanoseconds parse_number(std::string_view text);
  std::chrono::nanoseconds parse_date(std::string_view text);
  std::optional<std::chrono::seconds> parse_whole_seconds(const std::string& text);

  std::optional<TimeUnit> unit_;
  Form form_ = Form::none;
  std::size_t last_layout_ = 0;  // tried first, since a file seldom changes its layout
  std::istringstream stream_;
};

}  // namespace sluice::pick
