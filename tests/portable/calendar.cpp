#include <chrono>

#include <sluice/sluice.hpp>

#include "portable/check.hpp"

namespace sluice::portable {
namespace {

/// Checks that a quota of 3, spent at `start`, comes back `length` later, and no sooner.
void lasts_for(const CalendarWindow& rule, std::chrono::sys_seconds start, Duration length) {
  ManualClock clock;
  clock.set(start.time_since_epoch());
  RateLimiter<CalendarWindow, ManualClock> limiter{rule, clock};
  CHECK(admitted_of(5, limiter) == 3);
  CHECK(limiter.try_acquire().retry_after == length);
  clock.advance(length - Duration{1});
  CHECK(!limiter.allow());
  clock.advance(Duration{1});
  CHECK(admitted_of(5, limiter) == 3);
}

}  // namespace

void check_calendar() {
  using namespace std::chrono_literals;
  using std::chrono::sys_days;

  tally.subject = "a month in UTC";
  lasts_for({3, Period::month}, sys_days{2027y / 2 / 1}, 28 * 24h);
  lasts_for({3, Period::month}, sys_days{2040y / 2 / 1}, 29 * 24h);

#if __cpp_lib_chrono >= 201907L
  tally.subject = "a day in a zone of the standard library";
  const CalendarWindow daily{
      3, Period::day, {.zone = std::chrono::locate_zone("America/Los_Angeles")}};
  lasts_for(daily, sys_days{2027y / 3 / 14} + 8h, 23h);
  lasts_for(daily, sys_days{2027y / 7 / 1} + 7h, 24h);
  lasts_for(daily, sys_days{2027y / 11 / 7} + 7h, 25h);
#endif
}

}  // namespace sluice::portable
