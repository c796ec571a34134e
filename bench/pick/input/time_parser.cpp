#include "pick/input/time_parser.hpp"

#include <date/date.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "pick/input/errors.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

using std::chrono::nanoseconds;
using std::chrono::seconds;

// March 1973. A smaller number is more likely an offset in some unit, or a spreadsheet's day.
constexpr seconds earliest_plausible_time{100'000'000};

// Day-first and month-first dates are left out: one file cannot always tell which it holds.
constexpr std::array layouts{"%F %H:%M:%S",          "%F %H:%M:%S %Ez",   "%F %H:%M:%S %z",
                             "%d/%b/%Y:%H:%M:%S %z", "%d/%b/%Y:%H:%M:%S", "%Y/%m/%d %H:%M:%S %z",
                             "%Y/%m/%d %H:%M:%S"};

/// Digits after the decimal point of a unit; what is finer than a nanosecond is dropped.
nanoseconds fraction_of(nanoseconds unit, std::string_view digits) {
  nanoseconds sum{0};
  for (const char digit : digits) {
    unit /= 10;
    sum += unit * (digit - '0');
  }
  return sum;
}

bool is_number(std::string_view text) {
  const std::size_t point = text.find('.');
  return all_digits(text.substr(0, point)) &&
         (point == std::string_view::npos || all_digits(text.substr(point + 1)));
}

std::optional<nanoseconds> scaled(std::string_view number, nanoseconds unit) {
  const std::size_t point = std::min(number.find('.'), number.size());
  std::int64_t whole = 0;
  if (std::from_chars(number.data(), number.data() + point, whole).ec != std::errc{} ||
      whole >= nanoseconds::max() / unit) {
    return std::nullopt;
  }
  return whole * unit + fraction_of(unit, number.substr(std::min(point + 1, number.size())));
}

/// Removes the fraction of a second from a date, and returns it.
nanoseconds take_fraction(std::string& text) {
  const std::size_t point = text.find_first_of(".,", text.find(':'));
  if (point == std::string::npos) return nanoseconds{0};
  const std::size_t end = std::min(text.find_first_not_of("0123456789", point + 1), text.size());
  if (end == point + 1) return nanoseconds{0};
  const nanoseconds fraction =
      fraction_of(seconds{1}, std::string_view{text}.substr(point + 1, end - point - 1));
  text.erase(point, end - point);
  return fraction;
}

/// Spells the T and the Z of ISO 8601 as the layouts expect them.
void respell_letters(std::string& text) {
  constexpr std::size_t date_size = std::string_view{"2026-01-31"}.size();
  if (text.size() > date_size && (text[date_size] == 'T' || text[date_size] == 't')) {
    text[date_size] = ' ';
  }
  for (const std::string_view utc : {"Z", "z", "UTC", "GMT"}) {
    if (text.ends_with(utc)) text.replace(text.size() - utc.size(), utc.size(), "+0000");
  }
}

/// The date library computes with an uninitialized number when the seconds are missing. With this
/// check, and layouts that avoid %T, it reads seconds only where a digit stands.
bool has_a_digit_after_each_colon(std::string_view text) {
  const auto is_bare = [](char first, char next) {
    return first == ':' && (next < '0' || next > '9');
  };
  return !text.ends_with(':') &&
         std::adjacent_find(text.begin(), text.end(), is_bare) == text.end();
}

}  // namespace

nanoseconds TimeParser::parse(std::string_view text) {
  if (text.empty()) throw BadValue{"the time is empty"};
  const Form earlier_form = form_;
  const nanoseconds time = is_number(text) ? parse_number(text) : parse_date(text);
  // Beside times with a zone, one without is as likely local as UTC.
  if (earlier_form != Form::none && earlier_form != form_ &&
      (earlier_form == Form::date_without_zone || form_ == Form::date_without_zone)) {
    throw BadValue{"the time " + excerpt(text) +
                   " cannot be compared with those above it; give all of them a zone, or none"};
  }
  return time;
}

std::string TimeParser::form() const {
  if (form_ == Form::number) return unit_ ? "in " + std::string{unit_->name} : "Unix seconds";
  return form_ == Form::date_with_zone ? "dates with a zone" : "dates with no zone, read as UTC";
}

nanoseconds TimeParser::parse_number(std::string_view text) {
  form_ = Form::number;
  const std::optional<nanoseconds> time = scaled(text, unit_ ? unit_->length : seconds{1});
  if (time && (unit_ || *time >= earliest_plausible_time)) return *time;
  throw BadValue{"the time " + excerpt(text) +
                 (unit_
                      ? " " + std::string{unit_->name} + " is past the year 2262; check --time-unit"
                      : " does not look like Unix seconds; give its unit with --time-unit "
                        "s, ms, us or ns")};
}

nanoseconds TimeParser::parse_date(std::string_view text) {
  std::string plain{text};
  const nanoseconds fraction = take_fraction(plain);
  respell_letters(plain);
  const std::optional<seconds> whole = parse_whole_seconds(plain);
  if (!whole) {
    throw BadValue{"cannot read the time " + excerpt(text) +
                   "; write it like 2026-01-31T23:59:59.5Z, 31/Jan/2026:23:59:59 +0000 or "
                   "1769903999.5"};
  }
  if (*whole < seconds{0} || *whole >= std::chrono::floor<seconds>(nanoseconds::max())) {
    throw BadValue{"the time " + excerpt(text) + " is not within the years 1970 to 2262"};
  }
  return *whole + fraction;
}

std::optional<seconds> TimeParser::parse_whole_seconds(const std::string& text) {
  if (!has_a_digit_after_each_colon(text)) return std::nullopt;
  for (std::size_t attempt = 0; attempt < layouts.size(); ++attempt) {
    const std::size_t index = (last_layout_ + attempt) % layouts.size();
    const char* const layout = layouts.at(index);
    stream_.clear();
    stream_.str(text);
    date::sys_seconds time;
    date::from_stream(stream_, layout, time);
    if (stream_.fail() || stream_.rdbuf()->in_avail() > 0) continue;
    last_layout_ = index;
    form_ =
        std::string_view{layout}.ends_with('z') ? Form::date_with_zone : Form::date_without_zone;
    return time.time_since_epoch();
  }
  return std::nullopt;
}

}  // namespace sluice::pick
