#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <string>
#include <thread>

#include "policy/fixture.hpp"
#include "support/race.hpp"

namespace sluice::testing {
namespace {

TEST_P(InEachStore, UnderRacingChecksAndReloadsEachLimitHoldsExactlyWhatWasAdmitted) {
  constexpr std::size_t users = 7;
  constexpr std::size_t routes = 5;
  const auto policy_with = [](Cost global) {
    const Cost at_once = global == 5000 ? 6 : auto_in_flight;
    return PolicyConfig{.limits = {{.name = "user", .per = {"user"}, .rate = Rate{150, 1h}},
                                   {.name = "global", .rate = Rate{global, 1h}},
                                   {.name = "route", .per = {"route"}, .rate = Rate{200, 1h}},
                                   {.name = "at once", .in_flight = at_once}}};
  };
  start(policy_with(5000));
  std::array<std::atomic<Cost>, users> by_user{};
  std::array<std::atomic<Cost>, routes> by_route{};
  race([&](int thread) {
    for (std::size_t step = 0; step < 400; ++step) {
      if (thread == 0 && step % 20 == 0) reload(policy_with(step % 40 == 0 ? 6000 : 5000));
      if (thread == 1 && step % 50 == 0) static_cast<void>(policy_->counters());
      const std::size_t user = step % users;
      const std::size_t route = (step + static_cast<std::size_t>(thread)) % routes;
      if (ask({{"user", std::to_string(user)}, {"route", std::to_string(route)}}) == "admitted") {
        ++by_user[user];
        ++by_route[route];
      }
    }
  });

  Cost admitted = 0;
  for (std::size_t user = 0; user < users; ++user) {
    EXPECT_EQ(policy_->peek("user", {{"user", std::to_string(user)}}).remaining,
              150 - by_user[user]);
    admitted += by_user[user];
  }
  for (std::size_t route = 0; route < routes; ++route) {
    EXPECT_EQ(policy_->peek("route", {{"route", std::to_string(route)}}).remaining,
              200 - by_route[route]);
  }
  EXPECT_GT(admitted, 200);
  EXPECT_EQ(policy_->peek("global", {}).remaining, 5000 - admitted);
  EXPECT_EQ(policy_->peek("at once", {}).remaining, 6);
  const PolicyCounters counters = policy_->counters();
  EXPECT_EQ(static_cast<Cost>(counters.admitted), admitted);
  EXPECT_EQ(counters.limits[1].matched, 400U * thread_count);
}

/// Threads take the policy's locks by turns. So a thread that another has just started shares none
/// with it, which the test's own thread might.
void on_new_thread(const std::function<void()>& work) {
  race([&](int) { work(); }, 1);
}

/// The clock is read in the middle of a check, so it can show what another request meets then.
TEST_P(InEachStore, ARequestThatARateDeniesHoldsNoSlotWhileItIsJudged) {
  std::atomic<bool> is_watching = false;
  std::string other;
  options_.now = [&]() -> Duration {
    if (is_watching.exchange(false)) on_new_thread([&] { other = ask(); });
    return 1h;
  };
  start({.limits = {{.name = "uploads", .in_flight = 1},
                    {.name = "user", .match = {{"user", {"*"}}}, .rate = Rate{1, 1h}}}});
  EXPECT_EQ(ask({{"user", "greedy"}}), "admitted");
  is_watching = true;
  on_new_thread([&] { EXPECT_EQ(ask({{"user", "greedy"}}), "user"); });
  EXPECT_EQ(other, "admitted");
  policy_.reset();
}

TEST_P(InEachStore, AFloodOfDeniedRequestsTakesNoSlotFromOthers) {
  start({.limits = {{.name = "uploads", .match = {{"kind", {"upload"}}}, .in_flight = 1},
                    {.name = "ban", .match = {{"user", {"banned"}}}, .deny = true},
                    {.name = "busy", .match = {{"user", {"busy"}}}, .in_flight = 1},
                    {.name = "new",
                     .match = {{"id", {"*"}}},
                     .per = {"id"},
                     .rate = Rate{1, 1h},
                     .max_keys = 1,
                     .when_full = WhenFull::deny}}});
  const Admission held = policy_->check({{"user", "busy"}, {"id", "old"}});
  const char* id = GetParam() == "redis" ? "old" : "new";  // there no table is full
  std::atomic<bool> is_over = false;
  race(
      [&](int thread) {
        if (thread == 0) {
          EXPECT_EQ(admitted_of(3000, {{"kind", "upload"}}), 3000);
          is_over = true;
        }
        while (!is_over) {
          EXPECT_EQ(ask({{"kind", "upload"}, {"user", "banned"}}), "ban");
          EXPECT_NE(ask({{"kind", "upload"}, {"user", "busy"}}), "admitted");
          EXPECT_EQ(ask({{"kind", "upload"}, {"id", id}}), "new");
        }
      },
      3);
}

/// A check reads the wall clock first when it charges the calendar. By then it has looked at the
/// small table, and so the clock can let another request take that table's last place.
TEST(PolicyInMemory, ARequestThatLosesTheLastPlaceAfterItsLookIsChargedNothing) {
  std::function<void()> on_third_reading;
  std::atomic<int> readings = 0;
  const auto now = [&]() -> Duration {
    if (++readings == 3 && on_third_reading) on_third_reading();
    return 1h;
  };
  const PolicyMatch late{{"user", {"late"}}};
  Policy policy{
      {.limits = {{.name = "small",
                   .per = {"id"},
                   .rate = Rate{5, 1h},
                   .max_keys = 1,
                   .when_full = WhenFull::deny},
                  {.name = "daily", .match = late, .rate = CalendarWindow{2, Period::day}}}},
      {.now = now}};
  // The first finds that the key is new. The third is the look at "daily", which is on another
  // clock and is then charged first.
  on_third_reading = [&] {
    on_new_thread([&] { EXPECT_EQ(verdict_of(policy.check({{"id", "quick"}})), "admitted"); });
  };
  readings = 0;
  on_new_thread([&] {
    EXPECT_EQ(policy.check({{"user", "late"}}).decision().reason, Reason::table_full);
  });
  EXPECT_EQ(policy.peek("daily", {}).remaining, 2);
}

/// The first reading of the wall clock lies between a check's look at "shared" and its charge. A
/// plain request then gets as far as its own reading, which it makes while it holds that key.
TEST(PolicyInMemory, APlainRequestTakesNothingThatAnotherHasSeenRoomFor) {
  std::atomic<int> readings = 0;
  std::function<void()> on_second_reading;
  const auto now = [&]() -> Duration {
    const int number = ++readings;
    readings.notify_all();
    if (number == 2 && on_second_reading) on_second_reading();
    return 1h;
  };
  const PolicyMatch slow{{"user", {"slow"}}};
  Policy policy{
      {.limits = {{.name = "shared", .rate = Rate{2, 1h}},
                  {.name = "daily", .match = slow, .rate = CalendarWindow{2, Period::day}},
                  {.name = "busy", .match = slow, .in_flight = 1}}},
      {.now = now}};
  ASSERT_EQ(verdict_of(policy.check({})), "admitted");
  std::jthread plain;
  on_second_reading = [&] {
    plain = std::jthread{[&] { EXPECT_EQ(verdict_of(policy.check({})), "shared"); }};
    readings.wait(2);
  };
  readings = 0;
  on_new_thread([&] { EXPECT_EQ(verdict_of(policy.check({{"user", "slow"}})), "admitted"); });
}

/// On the steady clock, so that the tables' shards are opened. Nothing expires.
TEST(PolicyInMemory, RacingChecksOfKnownAndNewKeysChargeAllOrNone) {
  constexpr Cost shared = 20'000;
  Policy policy{{.limits = {{.name = "user", .per = {"user"}, .rate = Rate{shared, 24h}},
                            {.name = "team", .per = {"team"}, .rate = Rate{shared / 8, 24h}},
                            {.name = "page", .per = {"page"}, .rate = Rate{shared, 24h}}}}};
  std::array<Cost, thread_count> by_user{};
  race([&](int thread) {
    const std::string user = std::to_string(thread);
    for (int step = 0; step < 2 * shared / thread_count; ++step) {
      const std::string page = std::to_string(step % 50 == 0 ? step : thread);
      const Admission admission =
          policy.check({{"user", user}, {"team", std::to_string(step % 8)}, {"page", page}});
      by_user[static_cast<std::size_t>(thread)] += admission ? 1 : 0;
    }
  });
  Cost admitted = 0;
  for (std::size_t user = 0; user < by_user.size(); ++user) {
    EXPECT_EQ(policy.peek("user", {{"user", std::to_string(user)}}).remaining,
              shared - by_user[user]);
    admitted += by_user[user];
  }
  EXPECT_EQ(admitted, shared);
}

}  // namespace
}  // namespace sluice::testing
