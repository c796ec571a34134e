#pragma once

#include <date/tz.h>
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/sluice.hpp>

#include "support/printers.hpp"

namespace sluice::testing {

using namespace std::chrono_literals;

using Plan = AllOf<AnyAlgorithm, AnyAlgorithm>;
using PlansInMemory = KeyedLimiter<std::string, Plan, ManualClock>;

inline Duration utc(std::chrono::year_month_day day, Duration time = {}) {
  return std::chrono::sys_days{day}.time_since_epoch() + time;
}

inline CalendarWindow in_zone(std::string_view zone, Cost limit, Period period) {
  return {limit, period, {.zone = date::locate_zone(zone)}};
}

/// A real zone that counts how often it is asked.
struct CountingZone {
  const date::time_zone* real;
  mutable int look_ups = 0;

  [[nodiscard]] std::string_view name() const { return real->name(); }
  [[nodiscard]] date::sys_info get_info(std::chrono::sys_seconds time) const {
    ++look_ups;
    return real->get_info(time);
  }
};

/// Holds a store to the decisions of a limiter in memory, over a year with its changes of clocks.
/// The calls come under the rules of several zones and periods, with permits and blocks.
template <class Limiter>
void expect_decisions_as_in_memory(Limiter& limiter, ManualClock& clock) {
  const FixedWindow burst{Rate{4, 1s}};
  const std::array<Plan, 5> rules{Plan{CalendarWindow{9, Period::month}, burst},
                                  Plan{in_zone("America/Los_Angeles", 6, Period::day), burst},
                                  Plan{in_zone("Europe/Berlin", 6, Period::day), burst},
                                  Plan{in_zone("Europe/Berlin", 7, Period::week), burst},
                                  Plan{in_zone("America/Havana", 12, Period::month), burst}};
  PlansInMemory memory{rules[0], clock};
  std::mt19937 random{17};
  std::array<std::size_t, 3> rule_of_key{0, 1, 3};
  std::array<int, 2> verdicts{};
  clock.set(utc(2027y / 1 / 1));
  for (int step = 0; step < 3000; ++step) {
    SCOPED_TRACE(step);
    clock.advance(random() % 2 == 0 ? 0s : std::chrono::seconds{random() % 40'000});
    const std::size_t index = random() % rule_of_key.size();
    if (random() % 20 == 0) rule_of_key[index] = random() % rules.size();
    const std::string key = std::to_string(index);
    const Plan& rule = rules[rule_of_key[index]];
    const auto cost = static_cast<Cost>(1 + random() % 3);
    ASSERT_EQ(limiter.peek(key, cost, rule), memory.peek(key, cost, rule));

    const Decision decision = memory.try_acquire(key, cost, rule);
    ASSERT_EQ(limiter.try_acquire(key, cost, rule), decision);
    ++verdicts[decision ? 1 : 0];
    if (step % 7 == 0) {
      auto permit = limiter.try_reserve(key, 2, rule);
      auto expected = memory.try_reserve(key, 2, rule);
      ASSERT_EQ(permit.decision(), expected.decision());
      clock.advance(std::chrono::hours{random() % 12});
      permit.settle(cost);
      expected.settle(cost);
    } else if (step % 101 == 0) {
      limiter.block_for(key, 5h);
      memory.block_for(key, 5h);
    }
  }
  EXPECT_GT(verdicts[0], 300);
  EXPECT_GT(verdicts[1], 300);
}

}  // namespace sluice::testing
