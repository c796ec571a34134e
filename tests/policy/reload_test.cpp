#include <gtest/gtest.h>

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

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
  clock_.advance(12h);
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
  limit.rate = TokenBucket{Rate{3, 1h}};
  expect_kept("a bucket");
  limit.rate = SlidingLog{Rate{3, 1h}};
  expect_kept("a log");
  limit.rate = CalendarWindow{3, Period::day};
  expect_kept("a calendar");
}

TEST(PolicyInMemory, ASmallerTableForgetsNoKey) {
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
  EXPECT_EQ(ask(99).reason, Reason::over_limit);
  EXPECT_TRUE(ask(100));
  EXPECT_FALSE(ask(101));
}

TEST_P(InEachStore, AfterAChangeOfAlgorithmOrTableUsageExpiresOnTimeAndRefundsWork) {
  const Rate rate{4, 1min};
  const std::vector<AnyAlgorithm> all{rate, SlidingLog{rate}, FixedWindow{rate}, TokenBucket{rate}};
  int round = 0;
  for (const AnyAlgorithm& from : all) {
    for (const AnyAlgorithm& to : all) {
      SCOPED_TRACE(std::string{from.name()} + " to " + std::string{to.name()});
      PolicyLimit limit{.name = std::to_string(++round),
                        .per = {"user"},
                        .rate = from,
                        .count = Counted::failures};
      const auto left = [&](const char* user) {
        return policy_->peek(limit.name, {{"user", user}}).remaining;
      };
      start({.limits = {limit}});
      ASSERT_EQ(admitted_of(4, {{"user", "old"}}), 4);
      clock_.advance(10s);
      ASSERT_EQ(admitted_of(1, {{"user", "new"}}), 1);
      Admission under_way = policy_->check({{"user", "new"}});
      limit.rate = to;
      limit.max_keys = 5000;
      limit.keep_idle = 2min;
      reload({.limits = {limit}});
      EXPECT_EQ(left("old"), 0);
      EXPECT_EQ(left("new"), 2);
      under_way.settle(RequestOutcome::success);
      EXPECT_EQ(left("new"), 3);
      const bool drains_from_reload = to.name() == "token_bucket" && from != to;
      clock_.advance(drains_from_reload ? 60s : 50s);
      EXPECT_EQ(left("old"), 4);
    }
  }
}

TEST_P(InEachStore, AReloadToALongerWindowHoldsAKeyThatSendsNoRequest) {
  if (GetParam() == "redis") return;  // it cannot visit its keys
  start({.limits = {{.name = "user", .per = {"user"}, .rate = Rate{3, 1min}}}});
  ASSERT_EQ(admitted_of(3, {{"user", "idle"}}), 3);
  reload({.limits = {{.name = "user", .per = {"user"}, .rate = Rate{3, 1h}}}});
  clock_.advance(5min);
  EXPECT_EQ(ask({{"user", "idle"}}), "user");
}

TEST(PolicyInMemory, OnTheSystemsClocksUsageOutlastsAChangeToACalendarAndBack) {
  PolicyLimit limit{.name = "quota", .rate = Rate{2, 24h * 400}};
  Policy policy{{.limits = {limit}}};
  EXPECT_EQ(verdict_of(policy.check({})), "admitted");
  limit.rate = CalendarWindow{2, Period::month};
  policy.reload({.limits = {limit}});
  EXPECT_EQ(policy.peek("quota", {}).remaining, 1);
  limit.rate = Rate{2, 24h * 400};
  policy.reload({.limits = {limit}});
  EXPECT_EQ(policy.peek("quota", {}).remaining, 1);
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

TEST_P(InEachStore, SlotsOutlastAReloadBetweenANumberAndAuto) {
  const auto policy_with = [](Cost most) {
    return PolicyConfig{.limits = {{.name = "server", .in_flight = most}}};
  };
  start(policy_with(1));
  const Admission fixed = policy_->check({});
  reload(policy_with(auto_in_flight));
  EXPECT_EQ(policy_->check({}).decision().reason, Reason::overloaded);
  reload(policy_with(2));
  reload(policy_with(auto_in_flight));
  Admission automatic = policy_->check({});
  EXPECT_EQ(verdict_of(automatic), "admitted");
  reload(policy_with(2));
  EXPECT_EQ(policy_->check({}).decision().reason, Reason::over_limit);
  automatic = {};
  for (int request = 0; request < 10; ++request) {
    policy_->check({}).mark_overloaded();
  }
  EXPECT_EQ(policy_->peek("server", {}).remaining, 1);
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

TEST_P(InEachStore, ALimitWhosePerChangesStartsAfresh) {
  const auto per = [](const char* attribute) {
    return PolicyConfig{
        .limits = {{.name = "l", .per = {attribute}, .rate = Rate{1, 1min}, .block_for = 1h}}};
  };
  start(per("user"));
  EXPECT_EQ(admitted_of(2, {{"user", "42"}}), 1);
  reload(per("tenant"));
  EXPECT_EQ(admitted_of(2, {{"tenant", "42"}}), 1);
  start(per("tenant"));
  EXPECT_EQ(admitted_of(1, {{"tenant", "42"}}), GetParam() == "memory" ? 1 : 0);
}

class PolicyInFiles : public ::testing::Test {
 protected:
  [[nodiscard]] PolicyConfig with(std::vector<PolicyLimit> limits) const {
    return {.store = "file:" + folder_.path().string(), .limits = std::move(limits)};
  }

  [[nodiscard]] std::ptrdiff_t file_count() const {
    return std::distance(std::filesystem::directory_iterator{folder_.path()}, {});
  }

  TemporaryFolder folder_;
};

TEST_F(PolicyInFiles, AReloadThatFailsLeavesNoNewFile) {
  const auto limit = [](const char* name) {
    return PolicyLimit{.name = name, .per = {"user"}, .rate = Rate{1, 1h}, .block_for = 1h};
  };
  Policy policy{with({limit("old")})};
  EXPECT_EQ(verdict_of(policy.check({})), "admitted");
  std::filesystem::create_directory(folder_.path() / "unopenable.sluice");
  const std::ptrdiff_t before = file_count();
  EXPECT_THROW(policy.reload(with({limit("new"), limit("old"), limit("unopenable")})),
               std::system_error);
  EXPECT_EQ(file_count(), before);
  EXPECT_EQ(verdict_of(policy.check({})), "old");
}

TEST_F(PolicyInFiles, ADamagedKeyOfAShadowLimitIsReportedAndDeniesNobody) {
  Policy policy{
      with({{.name = "trial", .rate = FixedWindow{Rate{0x7654'3210, 1h}}, .shadow = true}})};
  EXPECT_EQ(verdict_of(policy.check({})), "admitted");
  std::fstream file{folder_.path() / "trial.global.sluice",
                    std::ios::in | std::ios::out | std::ios::binary};
  const std::string bytes{std::istreambuf_iterator<char>{file}, {}};
  file.seekp(static_cast<std::streamoff>(bytes.rfind("\x10\x32\x54\x76"))).put('!').flush();
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(verdict_of(policy.check({})), "admitted");
  EXPECT_TRUE(mentions(::testing::internal::GetCapturedStderr(), {"damaged", "trial"}));
  EXPECT_EQ(policy.counters().limits[0].store_unavailable, 1U);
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
