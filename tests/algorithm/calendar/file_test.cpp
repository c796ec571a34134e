#include <gtest/gtest.h>

#include <sluice/mapped.hpp>

#include "algorithm/calendar/fixture.hpp"
#include "support/process.hpp"

namespace sluice::testing {
namespace {

using PlansInFile = MappedLimiter<Plan, ManualClock>;

TEST(CalendarInAFile, DecidesAsInMemory) {
  const TemporaryFolder folder;
  ManualClock clock;
  PlansInFile limiter{
      folder.path() / "limits", Plan{Rate{1, 1s}, Rate{1, 1s}}, {.max_keys = 100}, clock};
  expect_decisions_as_in_memory(limiter, clock);
}

TEST(CalendarInAFile, TheZoneIsKnownByItsNameAfterARestart) {
  const TemporaryFolder folder;
  ManualClock clock;
  clock.set(utc(2027y / 3 / 14, 8h));
  const auto open = [&](const CalendarWindow& rule) {
    return PlansInFile{folder.path() / "limits", Plan{rule, Rate{9, 1s}}, {.max_keys = 100}, clock};
  };
  ASSERT_TRUE(open(in_zone("America/Los_Angeles", 1, Period::day)).allow("a"));

  static const CountingZone elsewhere{date::locate_zone("America/Los_Angeles")};
  EXPECT_EQ(open({1, Period::day, {.zone = &elsewhere}}).try_acquire("a").retry_after, 23h);
  EXPECT_EQ(elsewhere.look_ups, 0);
  EXPECT_EQ(open({1, Period::day}).try_acquire("a").retry_after, 16h);
}

// The stores' formats depend on these numbers.
TEST(CalendarInAFile, AZonesStoredNumberNeverChanges) {
  const auto number = [](const CalendarWindow& rule) {
    return CalendarWindow::Identity::stored_options(rule).count;
  };
  EXPECT_EQ(number({1, Period::day}), 0);
  EXPECT_EQ(number(in_zone("Europe/Berlin", 1, Period::day)), 17905129485067);
}

}  // namespace
}  // namespace sluice::testing
