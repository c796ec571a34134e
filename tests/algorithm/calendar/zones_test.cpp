#include <date/tz.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <string>

#include <sluice/algorithm/calendar_window.hpp>

#include "algorithm/calendar/fixture.hpp"

namespace sluice::testing {
namespace {

/// The wait after the whole quota is taken at `now`, and the length of that period.
std::pair<Duration, Duration> wait_and_window(const CalendarWindow& rule, Duration now) {
  CalendarWindow::State state;
  rule.charge(state, now, rule.capacity());
  return {rule.wait(state, now, 1), rule.window_at(state, now)};
}

void expect_period(const CalendarWindow& rule, Duration start, Duration length) {
  EXPECT_EQ(wait_and_window(rule, start), std::pair(length, length));
  EXPECT_EQ(wait_and_window(rule, start + length - 1ns), std::pair(Duration{1}, length));
  EXPECT_EQ(wait_and_window(rule, start - 1ns).first, 1ns);
}

TEST(CalendarZones, MonthsAndWeeksInUtc) {
  const CalendarWindow monthly{5, Period::month};
  expect_period(monthly, utc(2027y / 2 / 1), 28 * 24h);
  expect_period(monthly, utc(2028y / 2 / 1), 29 * 24h);
  expect_period(monthly, utc(2100y / 2 / 1), 28 * 24h);
  expect_period(monthly, utc(1969y / 12 / 1), 31 * 24h);
  expect_period({5, Period::week}, utc(2026y / 12 / 28), 7 * 24h);
}

TEST(CalendarZones, ADayIsShorterOrLongerWhenTheClocksChange) {
  expect_period(in_zone("America/Los_Angeles", 5, Period::day), utc(2027y / 3 / 14, 8h), 23h);
  expect_period(in_zone("Europe/Berlin", 5, Period::day), utc(2026y / 10 / 24, 22h), 25h);
}

TEST(CalendarZones, ADayBeginsAtItsFirstInstantWhereMidnightIsSkippedOrComesTwice) {
  const CalendarWindow havana = in_zone("America/Havana", 5, Period::day);
  expect_period(havana, utc(2024y / 3 / 10, 5h), 23h);
  expect_period(havana, utc(2024y / 11 / 3, 4h), 25h);
  // Samoa had no 30 December 2011.
  expect_period(in_zone("Pacific/Apia", 5, Period::day), utc(2011y / 12 / 29, 10h), 24h);
  // At 00:01 the clocks went back to 23:01 of the day before.
  const CalendarWindow st_johns = in_zone("America/St_Johns", 5, Period::day);
  EXPECT_EQ(wait_and_window(st_johns, utc(2010y / 11 / 7, 3h)).first, 24h + 30min);
  expect_period(st_johns, utc(2010y / 11 / 7, 2h + 30min), 25h);
}

TEST(CalendarZones, TheEndsOfTimeDoNotOverflow) {
  for (const Duration now : {Duration::min(), Duration::max()}) {
    const auto [wait, window] = wait_and_window({5, Period::month}, now);
    EXPECT_GT(wait, 0s);
    EXPECT_LE(wait, window);
  }
}

/// While it lives, the C library is in this zone.
class LibcZone {
 public:
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs
  explicit LibcZone(const std::string& name) {
    setenv("TZ", name.c_str(), 1);
    tzset();
  }
  LibcZone(const LibcZone&) = delete;
  LibcZone& operator=(const LibcZone&) = delete;
  ~LibcZone() {
    unsetenv("TZ");
    tzset();
  }
  // NOLINTEND(concurrency-mt-unsafe)

  /// Numbers the periods, so that each has one more than the one before.
  static int period_number(std::time_t time, Period period) {
    std::tm local{};
    localtime_r(&time, &local);
    if (period == Period::month) return local.tm_year * 12 + local.tm_mon;
    const int day = local.tm_year * 365 + (local.tm_year - 1) / 4 + local.tm_yday;
    return period == Period::day ? day : (day - (local.tm_wday + 6) % 7) / 7;
  }
};

/// Checks each period from `first` to `last`. Days take long, so they are checked in each week in
/// which the clocks change, and in every tenth of the others.
void expect_as_in_libc(const date::time_zone& zone, Period period, std::time_t first,
                       std::time_t last) {
  const CalendarWindow rule{1, period, {.zone = &zone}};
  int number = LibcZone::period_number(first, period);
  for (std::time_t start = first; start < last; ++number) {
    CalendarWindow::State state;
    rule.charge(state, std::chrono::seconds{start}, 1);
    const std::time_t end = state.bounds.end().time_since_epoch().count();
    const bool agrees = LibcZone::period_number(end - 1, period) == number &&
                        LibcZone::period_number(end, period) == number + 1 &&
                        (start == first || state.bounds.length().count() == end - start);
    if (!agrees) FAIL() << zone.name() << " from " << start << " to " << end;
    if (period == Period::week && (state.bounds.length() != 7 * 24h || number % 10 == 0)) {
      expect_as_in_libc(zone, Period::day, start, end);
    }
    start = end;
  }
}

TEST(CalendarZones, EveryZoneAgreesWithTheCLibraryFrom2020To2035) {
  const auto& zones = date::get_tzdb().zones;
  ASSERT_GT(zones.size(), 300U);
  for (const date::time_zone& zone : zones) {
    const LibcZone libc{zone.name()};
    for (const Period period : {Period::week, Period::month}) {
      expect_as_in_libc(zone, period, utc(2020y / 1 / 1) / 1s, utc(2036y / 1 / 1) / 1s);
    }
    if (HasFailure()) return;
  }
}

}  // namespace
}  // namespace sluice::testing
