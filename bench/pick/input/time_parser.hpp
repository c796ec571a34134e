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

enum class DateOrder { day_first, month_first };

/// What a log's times may leave open.
struct TimeOptions {
  std::optional<TimeUnit> unit{};              ///< without it, the first number must show its unit
  std::optional<DateOrder> order{};            ///< without it, the first date must show its order
  std::optional<std::chrono::seconds> zone{};  ///< ahead of UTC, for dates that name none
};

/// Digits, with or without a fraction.
[[nodiscard]] bool is_number(std::string_view text);

/// Whether it is a date with a time of day, if perhaps an ambiguous one.
[[nodiscard]] bool looks_like_date(std::string_view text);

/// Reads the times of one log, exactly to the nanosecond.
class TimeParser {
 public:
  explicit TimeParser(const TimeOptions& options) : options_{options} {}

  /// The time since the Unix epoch. Throws BadValue, or Refusal where a flag must settle a doubt.
  [[nodiscard]] std::chrono::nanoseconds parse(std::string_view text);

  /// For the numbers from here on, since each file of a log may have its own.
  void set_unit(std::optional<TimeUnit> unit) {
    options_.unit = unit;
    evident_unit_.reset();
  }

  /// How the last time was understood.
  [[nodiscard]] std::string form() const;

 private:
  enum class Form { none, number, date_with_zone, date_without_zone };

  struct Instant {
    std::chrono::nanoseconds time{};
    Form form = Form::none;
  };

  /// The text around the time of day in the last date. Most lines of a log share it.
  struct Day {
    std::string before_clock;
    std::string after_clock;
    Instant midnight;
  };

  [[nodiscard]] std::optional<Instant> parse_on_last_day(std::string_view text) const;
  void remember_day(std::string_view text, Instant instant);
  Instant parse_number(std::string_view text);
  Instant parse_date(std::string_view text);
  Instant parse_whole_seconds(std::string text, std::string_view original);
  std::optional<std::chrono::seconds> match_layout(const std::string& text);

  TimeOptions options_;
  Form form_ = Form::none;
  std::size_t last_layout_ = 0;  // tried first, since a file seldom changes its layout
  std::optional<Day> last_day_;
  std::optional<TimeUnit> evident_unit_;
  std::istringstream stream_;
};

}  // namespace sluice::pick
