#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "policy/fixture.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

TEST_P(InEachStore, ALimitThatKeepsItsNameKeepsItsUsageAndCounters) {
  start({.limits = {{.name = "kept", .per = {"user"}, .rate = Rate{3, 1min}}}});
  EXPECT_EQ(admitted_of(4, {{"user", "a"}}), 3);
  reload({.limits = {{.name = "new", .rate = Rate{100, 1min}},
                     {.name = "kept", .per = {"user"}, .rate = Rate{5, 1min}}}});
  EXPECT_EQ(admitted_of(4, {{"user", "a"}}), 2);
  EXPECT_EQ(policy_->counters().limits[1].admitted, 5U);
  EXPECT_EQ(policy_->counters().denied, 3U);

  reload({.limits = {{.name = "renamed", .per = {"user"}, .rate = Rate{5, 1min}}}});
  EXPECT_EQ(admitted_of(6, {{"user", "a"}}), 5);
  EXPECT_EQ(policy_->counters().limits[0].matched, 6U);
}

TEST_P(InEachStore, UsageAndBlocksOutlastAChangeOfAnySetting) {
  PolicyLimit limit{.name = "kept", .per = {"user"}, .rate = Rate{3, 1h}, .block_for = 2h};
  start({.limits = {limit}});
  EXPECT_EQ(admitted_of(2, {{"user", "busy"}}), 2);
  EXPECT_EQ(admitted_of(4, {{"user", "blocked"}}), 3);
  const auto expect_kept = [&](const char* change) {
    reload({.limits = {limit}});
    EXPECT_EQ(policy_->peek("kept", {{"user", "busy"}}).remaining, 1) << change;
    EXPECT_EQ(policy_->peek("kept", {{"user", "blocked"}}).reason, Reason::blocked) << change;
  };
  limit.max_keys = 2000;
  expect_kept("max_keys");
  limit.when_full = WhenFull::share;
  limit.when_unavailable = WhenUnavailable::deny;
  expect_kept("when_full");
  limit.shadow = true;
  expect_kept("shadow");
  if (GetParam() == "redis") return;  // there, another algorithm keeps a count of its own
  limit.rate = TokenBucket{Rate{3, 1h}};
  expect_kept("a bucket");
  limit.rate = SlidingLog{Rate{3, 1h}};
  expect_kept("a log");
  limit.rate = CalendarWindow{3, Period::day};
  expect_kept("a calendar");
}

TEST(PolicyInMemory, ASmallerTableKeepsTheBlockedKeysAndBurdensNoNewOne) {
  PolicyLimit limit{.name = "user",
                    .per = {"user"},
                    .rate = Rate{1, 1h},
                    .block_for = 2h,
                    .when_full = WhenFull::share};
  Policy policy{{.limits = {limit}}, {.now = [] { return Duration{1h}; }}};
  const auto ask = [&](int user) {
    return policy.check({{"user", std::to_string(user)}}).decision();
  };
  for (int user = 0; user < 100; ++user) {
    EXPECT_TRUE(ask(user));
    EXPECT_TRUE(user >= 5 || !ask(user));
  }
  limit.max_keys = 5;
  policy.reload({.limits = {limit}});
  for (int user = 0; user < 5; ++user) {
    EXPECT_EQ(ask(user).reason, Reason::blocked) << user;
  }
  EXPECT_TRUE(ask(100));
  EXPECT_FALSE(ask(101));
}

TEST_P(InEachStore, RequestsUnderWayAtAReloadKeepTheirSlotsAndRefunds) {
  const auto policy_with = [](Cost most) {
    return PolicyConfig{
        .limits = {{.name = "failures", .rate = Rate{10 * most, 1min}, .count = Counted::failures},
                   {.name = "uploads", .in_flight = most}}};
  };
  start(policy_with(1));
  Admission early = policy_->check({});
  reload(policy_with(2));
  Admission late = policy_->check({});
  EXPECT_EQ(verdict_of(late), "admitted");
  EXPECT_EQ(ask(), "uploads");
  early.settle(RequestOutcome::success);
  late.settle(RequestOutcome::success);
  EXPECT_EQ(policy_->peek("failures", {}).remaining, 20);

  reload({});
  reload({});
  EXPECT_EQ(early.limits()[1].limit->in_flight, 1);
}

TEST_P(InEachStore, ABadPolicyChangesNothing) {
  start({.limits = {{.name = "kept", .rate = Rate{1, 1min}}}});
  const PolicyLimit generous{.name = "kept", .rate = Rate{100, 1min}};
  const auto reloading = [&](const PolicyConfig& config) {
    return [&, config] { policy_->reload(config); };
  };
  EXPECT_TRUE(is_refused(reloading(stored({.limits = {generous, {.name = "idle"}}})), {"idle"}));
  EXPECT_TRUE(is_refused(reloading({.store = "file:other", .limits = {generous}}), {"restart"}));
  if (GetParam() != "memory") {
    // Neither store can hold this rule.
    const PolicyLimit odd{.name = "odd", .rate = SlidingLog{Rate{5000, 1'000'500ns}}};
    EXPECT_TRUE(is_refused(reloading(stored({.limits = {generous, odd}})), {}));
  }
  EXPECT_EQ(admitted_of(3), 1);
  EXPECT_EQ(policy_->config().limits.size(), 1U);
}

TEST_P(InEachStore, AnotherProcessSharesAllButMemory) {
  const PolicyConfig config{.limits = {{.name = "a.b", .per = {"user"}, .rate = Rate{3, 1min}},
                                       {.name = "global", .rate = Rate{9, 1min}}}};
  start(config);
  EXPECT_EQ(admitted_of(2, {{"user", "a"}}), 2);
  start(config);
  EXPECT_EQ(admitted_of(3, {{"user", "a"}}), GetParam() == "memory" ? 3 : 1);
  if (GetParam() != "file") return;
  // Later releases must find these again.
  EXPECT_TRUE(std::filesystem::exists(folder_.path() / "limits/a%2eb.sluice"));
  EXPECT_TRUE(std::filesystem::exists(folder_.path() / "limits/global.global.sluice"));
}

}  // namespace
}  // namespace sluice::testing
