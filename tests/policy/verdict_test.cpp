#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <deque>
#include <future>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "policy/fixture.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {

static std::vector<std::string> stores_at_hand() {
  std::vector<std::string> stores{"memory"};
#ifdef __linux__
  stores.emplace_back("file");
#endif
#ifdef SLUICE_TESTS_REDIS
  stores.emplace_back("redis");
#endif
  return stores;
}

INSTANTIATE_TEST_SUITE_P(Policy, InEachStore, ::testing::ValuesIn(stores_at_hand()),
                         [](const auto& store) { return store.param; });

namespace {

static_assert(std::is_constructible_v<bool, Admission&> &&
              !std::is_constructible_v<bool, Admission>);

TEST_P(InEachStore, ADeniedRequestIsChargedToNoLimit) {
  start({.limits = {{.name = "before", .rate = Rate{5, 1min}},
                    {.name = "user", .per = {"user"}, .rate = Rate{2, 1min}},
                    {.name = "after", .rate = TokenBucket{Rate{5, 1min}}},
                    {.name = "at once", .in_flight = 1}}});
  EXPECT_EQ(admitted_of(50, {{"user", "greedy"}}), 2);

  const Admission denied = policy_->check({{"user", "greedy"}});
  EXPECT_EQ(verdict_of(denied), "user");
  EXPECT_EQ(denied.decision().limit_index, 1);
  EXPECT_EQ(denied.limits()[0].decision.remaining, 3);
  EXPECT_EQ(denied.limits()[2].decision.remaining, 3);
  EXPECT_EQ(denied.limits()[3].decision.remaining, 1);
  EXPECT_EQ(admitted_of(2, {{"user", "a"}}) + admitted_of(2, {{"user", "b"}}), 3);
}

TEST_P(InEachStore, ADenialNamesTheLongestWaitAndAnAdmissionTheLeastShareLeft) {
  start({.limits = {{.name = "second", .rate = SlidingLog{Rate{1, 1s}}},
                    {.name = "hour", .rate = SlidingLog{Rate{2, 1h}}},
                    {.name = "minute", .rate = SlidingLog{Rate{2, 1min}}}}});
  EXPECT_EQ(policy_->check({}).binding()->limit->name, "second");
  EXPECT_EQ(ask(), "second");
  clock_.advance(1s);
  EXPECT_EQ(ask(), "admitted");
  const Admission denied = policy_->check({});
  EXPECT_EQ(verdict_of(denied), "hour");
  EXPECT_EQ(denied.decision().retry_after, 1h - 1s);
}

TEST_P(InEachStore, ARequestThatMeetsNoLimitIsAdmittedAndAnExemptOneMeetsNone) {
  start({.exempt = {{{"user", {"root"}}}},
         .limits = {{.name = "closed", .match = {{"user", {"*"}}}, .deny = true}}});
  EXPECT_EQ(policy_->check({}).decision(), (Decision{.allowed = true, .reason = Reason::admitted}));
  EXPECT_EQ(ask({{"user", "root"}}), "exempt");
  EXPECT_EQ(ask({{"user", ""}}), "closed");
  EXPECT_FALSE(policy_->check({{"user", "a"}}).decision().can_retry());
  const PolicyCounters counters = policy_->counters();
  EXPECT_EQ((std::vector{counters.exempt, counters.admitted, counters.denied}),
            (std::vector<std::uint64_t>{1, 1, 2}));
  EXPECT_EQ(counters.limits,
            (std::vector<LimitCounters>{{.name = "closed", .matched = 2, .denied = 2}}));
}

TEST_P(InEachStore, OnlyTheCountedOutcomeStaysCharged) {
  start({.limits = {{.name = "failures", .rate = Rate{9, 1min}, .count = Counted::failures},
                    {.name = "successes", .rate = Rate{9, 1min}, .count = Counted::successes},
                    {.name = "all", .rate = Rate{9, 1min}}}});
  Admission first = policy_->check({});
  EXPECT_EQ(policy_->peek("failures", {}).remaining, 8) << "it counts until its outcome is known";
  first.settle(RequestOutcome::success);
  first.settle(RequestOutcome::failure);
  EXPECT_EQ(first.limits()[0].decision.remaining, 9);
  policy_->check({}).settle(RequestOutcome::success);
  policy_->check({}).settle(RequestOutcome::failure);
  first = policy_->check({});
  first = {};  // dropped, and so failed
  first = policy_->check({});
  first.settle(RequestOutcome::success);

  EXPECT_EQ(policy_->peek("failures", {}).remaining, 7);
  EXPECT_EQ(policy_->peek("successes", {}).remaining, 6);
  EXPECT_EQ(policy_->peek("all", {}).remaining, 4);
}

TEST_P(InEachStore, ADeniedKeyIsBlockedOnceAndResetEndsThat) {
  start(
      {.limits = {{.name = "login", .per = {"user"}, .rate = Rate{1, 1min}, .block_for = 15min}}});
  EXPECT_EQ(ask({{"user", "a"}}), "admitted");
  EXPECT_EQ(policy_->check({{"user", "a"}}).decision().retry_after, 15min);
  clock_.advance(14min);
  EXPECT_EQ(policy_->check({{"user", "a"}}).decision().reason, Reason::blocked);
  EXPECT_EQ(policy_->peek("login", {{"user", "a"}}).retry_after, 1min);
  clock_.advance(1min);
  EXPECT_EQ(admitted_of(2, {{"user", "a"}}), 1);

  EXPECT_TRUE(policy_->reset("login", {{"user", "a"}}));
  EXPECT_EQ(ask({{"user", "a"}}), "admitted");
  EXPECT_TRUE(is_refused([&] { return policy_->reset("logon", {}); }, {"no limit \"logon\""}));
  EXPECT_TRUE(is_refused(
      [&] {
        return policy_->peek("login", {{"usr", "a"}});
      },
      {"attribute user"}));
}

TEST_P(InEachStore, LoginsAtOnceGetOnlyTheLimitAndOnlyKnownFailuresStartABlock) {
  start({.limits = {{.name = "login",
                     .rate = Rate{5, 1min},
                     .count = Counted::failures,
                     .block_for = 15min}}});
  for (const RequestOutcome outcome : {RequestOutcome::success, RequestOutcome::failure}) {
    std::vector<Admission> logins;
    while (logins.size() < 8) {
      logins.push_back(policy_->check({}));
      EXPECT_EQ(verdict_of(logins.back()), logins.size() <= 5 ? "admitted" : "login");
      EXPECT_LE(logins.back().decision().retry_after, 1min);
    }
    for (Admission& login : logins) {
      login.settle(outcome);
    }
  }
  EXPECT_EQ(policy_->check({}).decision().retry_after, 15min);
}

TEST_P(InEachStore, NoCallBeforeItsRetryAfterLengthensAClientsWait) {
  start({.limits = {{.name = "login",
                     .rate = Rate{5, 1h},
                     .count = Counted::failures,
                     .block_for = 15min}}});
  EXPECT_EQ(admitted_of(5), 5);
  for (Duration wait = 60min; wait > 0min; wait -= 1min) {
    ASSERT_EQ(policy_->check({}).decision().retry_after, wait);
    clock_.advance(1min);
  }
  EXPECT_EQ(ask(), "admitted");
}

TEST_P(InEachStore, AShadowLimitCountsWhatOthersAdmitAndDeniesNothing) {
  start({.limits = {{.name = "trial", .rate = Rate{3, 1min}, .shadow = true},
                    {.name = "ban", .deny = true, .shadow = true},
                    {.name = "user", .per = {"user"}, .rate = Rate{2, 1min}}}});
  EXPECT_EQ(admitted_of(5, {{"user", "a"}}), 2);
  EXPECT_EQ(admitted_of(2, {{"user", "b"}}), 2);
  EXPECT_EQ(policy_->check({{"user", "c"}}).binding()->limit->name, "user");

  const LimitCounters trial = policy_->counters().limits[0];
  EXPECT_EQ(trial.matched, 8U);
  EXPECT_EQ(trial.admitted, 3U);
  EXPECT_EQ(trial.shadow_denied, 2U);
  EXPECT_EQ(policy_->counters().limits[1].shadow_denied, 8U);
}

TEST_P(InEachStore, SlotsAreHeldUntilTheAdmissionIsDroppedAndADenialChargesNoRate) {
  start({.costs = {{.cost = 2}},
         .limits = {{.name = "rate", .rate = Rate{10, 1min}},
                    {.name = "uploads", .per = {"user"}, .in_flight = 2, .max_keys = 1}}});
  Admission first = policy_->check({{"user", "a"}});
  const Admission second = policy_->check({{"user", "a"}});
  first.settle(RequestOutcome::success);
  EXPECT_EQ(ask({{"user", "a"}}), "uploads");
  EXPECT_EQ(policy_->check({{"user", "b"}}).decision().reason, Reason::table_full);
  EXPECT_EQ(policy_->peek("rate", {}).remaining, 6);
  EXPECT_EQ(policy_->counters().limits[1].keys, 1U);
  first = {};
  EXPECT_EQ(ask({{"user", "a"}}), "admitted");
}

TEST_P(InEachStore, AnAutomaticLimitBlamesTheServiceOutlastsAReloadAndCanBeShadowed) {
  PolicyConfig config{.limits = {{.name = "server", .in_flight = auto_in_flight},
                                 {.name = "rate", .rate = Rate{1000, 1min}}}};
  start(config);
  const auto present_limit = [&] { return policy_->counters().limits[0].in_flight_limit.value(); };
  const Cost first_limit = present_limit();
  for (int request = 0; request < 4; ++request) {
    Admission admission = policy_->check({});
    EXPECT_EQ(admission.binding()->limit->name, "rate");
    admission.mark_overloaded();
  }
  const Cost limit = present_limit();
  EXPECT_LT(limit, first_limit);
  std::vector<Admission> held;
  while (std::cmp_less(held.size(), limit)) {
    held.push_back(policy_->check({}));
  }
  EXPECT_EQ(policy_->check({}).decision().reason, Reason::overloaded);
  config.limits[0].shadow = true;
  reload(config);
  EXPECT_EQ(ask(), "admitted");
  EXPECT_EQ(policy_->counters().limits[0].shadow_denied, 1U);
  EXPECT_NE(to_prometheus(policy_->counters())
                .find("sluice_in_flight_limit{limit=\"server\"} " + std::to_string(limit)),
            std::string::npos);
}

// Beside these, a request is denied by a look at the slots, and never asks for one.
TEST_P(InEachStore, AnAutomaticLimitFallsWithLatencyBesideOtherLimits) {
  for (const PolicyLimit& other : {PolicyLimit{.name = "slots", .in_flight = 1000},
                                   PolicyLimit{.name = "rate", .rate = Rate{1000, 1s}}}) {
    start({.limits = {{.name = "server", .in_flight = auto_in_flight}, other}});
    for (int request = 0; request < 25; ++request) {
      const Admission alone = policy_->check({});
      clock_.advance(10ms);
    }
    // One worker now serves a queue, and two requests come for each that it ends.
    std::deque<Admission> queue;
    for (int request = 0; request < 400; ++request) {
      if (Admission admission = policy_->check({})) queue.push_back(std::move(admission));
      clock_.advance(5ms);
      if (request % 2 == 1) queue.pop_front();
    }
    EXPECT_LT(policy_->counters().limits[0].in_flight_limit, 40) << other.name;
  }
}

TEST_P(InEachStore, ACalendarQuotaIsBackAtMidnight) {
  start({.limits = {{.name = "daily", .rate = CalendarWindow{2, Period::day}},
                    {.name = "burst", .rate = Rate{100, 1s}}}});
  clock_.advance(23h);
  EXPECT_EQ(admitted_of(3), 2);
  EXPECT_EQ(policy_->check({}).decision().retry_after, 1h);
  clock_.advance(1h);
  EXPECT_EQ(admitted_of(3), 2);
}

TEST_P(InEachStore, ByDefaultAFullTableKeepsEachKeysLimitAndShowsInTheCounters) {
  if (GetParam() == "redis") GTEST_SKIP() << "Redis has no table of ours";
  start({.limits = {{.name = "user",
                     .per = {"user"},
                     .rate = Rate{3, 1h},
                     .block_for = 1h,
                     .max_keys = 1}}});
  EXPECT_EQ(admitted_of(1, {{"user", "first"}}), 1);
  EXPECT_EQ(admitted_of(5, {{"user", "second"}}), 3);
  EXPECT_EQ(policy_->counters().limits[0].table_full, 5U);
  EXPECT_EQ(policy_->peek("user", {{"user", "second"}}).reason, Reason::table_full)
      << "the count may be another's, so it starts no block";
}

TEST_P(InEachStore, AFullTableDeniesNewKeysAndChargesNothingElse) {
  if (GetParam() == "redis") GTEST_SKIP() << "Redis has no table of ours";
  start({.limits = {{.name = "global", .rate = Rate{9, 1h}},
                    {.name = "user",
                     .per = {"user"},
                     .rate = Rate{1, 1s},
                     .max_keys = 2,
                     .when_full = WhenFull::deny}}});
  EXPECT_EQ(admitted_of(1, {{"user", "a"}}) + admitted_of(1, {{"user", "b"}}), 2);
  EXPECT_EQ(ask({{"user", "c"}}), "user");
  clock_.advance(30s);
  EXPECT_EQ(ask({{"user", "c"}}), "user") << "idle keys keep their place for a minute";
  EXPECT_EQ(policy_->peek("global", {}).remaining, 7);
  EXPECT_EQ(
      policy_->counters().limits[1],
      (LimitCounters{.name = "user", .matched = 4, .admitted = 2, .table_full = 2, .keys = 2}));
  clock_.advance(40s);
  EXPECT_EQ(ask({{"user", "c"}}), "admitted");
}

TEST_P(InEachStore, TheAsynchronousCheckGivesTheSameVerdicts) {
  start({.exempt = {{{"user", {"root"}}}},
         .limits = {{.name = "global", .rate = Rate{2, 1min}},
                    {.name = "user", .per = {"user"}, .rate = Rate{1, 1min}, .block_for = 1h}}});
  std::vector<std::string> verdicts;
  for (const char* user : {"a", "a", "root", "b", "c", "a"}) {
    std::promise<std::string> verdict;
    policy_->check_async({{"user", user}},
                         [&](Admission admission) { verdict.set_value(verdict_of(admission)); });
    verdicts.push_back(verdict.get_future().get());
  }
  EXPECT_THAT(verdicts,
              ::testing::ElementsAre("admitted", "user", "exempt", "admitted", "global", "user"));
}

TEST_P(InEachStore, NamesAndKeysStayText) {
  start({.limits = {{.name = "../a \"b\"{c}\\", .per = {"x", "y"}, .rate = Rate{1, 1min}}}});
  const std::string odd{"{\r\n\0}", 5};
  const std::string huge(100'000, 'k');
  const std::vector<std::pair<std::string, std::string>> keys{
      {"a|b", "c"}, {"a", "b|c"}, {"a\\", "b|c"}, {odd, ""}, {"", odd}, {huge, "1"}, {huge, "2"}};
  for (const auto& [x, y] : keys) {
    EXPECT_EQ(admitted_of(2, {{"x", x}, {"y", y}}), 1) << x.substr(0, 9) << ' ' << y;
  }
  EXPECT_THAT(to_prometheus(policy_->counters()),
              ::testing::HasSubstr(
                  R"(sluice_decisions_total{limit="../a \"b\"{c}\\",outcome="denied"} 7)"));
}

}  // namespace
}  // namespace sluice::testing
