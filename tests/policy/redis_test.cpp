#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "policy/fixture.hpp"
#include "support/redis_cluster.hpp"
#include "support/redis_proxy.hpp"

namespace sluice::testing {
namespace {

/// Twelve limits for each user, of which the last is the strictest.
PolicyConfig many_limits(const std::string& url) {
  PolicyConfig config{.store = url, .prefix = "shop"};
  for (int limit = 13; limit > 1; --limit) {
    config.limits.push_back(
        {.name = "at-" + std::to_string(limit), .per = {"user"}, .rate = Rate{limit, 1h}});
  }
  return config;
}

PolicyOptions patient() {
  return {.redis = redis_store({.connect_timeout = 20s, .command_timeout = 20s},
                               [](const RedisError&) {})};
}

TEST(PolicyInRedis, AllOfARequestsLimitsAreSentBeforeAnyIsAnswered) {
  const RedisServer server;
  SlowProxy proxy{server.port()};
  Policy policy{many_limits(proxy.url()), patient()};
  ASSERT_EQ(verdict_of(policy.check({{"user", "warm"}})), "admitted");
  const auto scripts = [&] {
    return server.statistic("cmdstat_evalsha:calls=") + server.statistic("cmdstat_eval:calls=");
  };
  const std::int64_t before = scripts();
  ASSERT_EQ(verdict_of(policy.check({{"user", "warm"}})), "admitted");
  EXPECT_EQ(scripts() - before, 12) << "nothing follows an admission";

  proxy.set_delay(1h);
  std::atomic<bool> is_answered = false;
  policy.check_async({{"user", "held"}}, [&](Admission /*admission*/) { is_answered = true; });
  EXPECT_TRUE(eventually([&] {
    return server.command({"KEYS", "shop:at-*held*"}).elements.size() == 12;
  }));
  EXPECT_FALSE(is_answered);
  proxy.cut();
  EXPECT_TRUE(eventually([&] { return is_answered.load(); }));
}

TEST(PolicyInRedis, ABannedClientsBurstLocksNobodyOut) {
  const RedisServer server;
  Policy policy{{.store = server.url(),
                 .limits = {{.name = "banned", .match = {{"user", {"bad"}}}, .deny = true},
                            {.name = "account", .rate = Rate{5, 1min}, .block_for = 15min}}},
                patient()};
  ASSERT_EQ(verdict_of(policy.check({{"user", "good"}})), "admitted");
  server.command({"CLIENT", "PAUSE", "20000", "WRITE"});
  std::atomic<int> denied = 0;
  for (int request = 0; request < 20; ++request) {
    policy.check_async({{"user", "bad"}},
                       [&](Admission admission) { denied += admission ? 0 : 1; });
  }
  server.command({"CLIENT", "UNPAUSE"});
  ASSERT_TRUE(eventually([&] { return denied == 20; }));
  EXPECT_EQ(policy.peek("account", {}).remaining, 4);
}

TEST(PolicyInRedis, InAClusterNoNodeWaitsForAnotherAndADenialLeavesNoCharge) {
  RedisCluster cluster;
  std::atomic<bool> is_answered = false;
  PolicyConfig config = many_limits(cluster.node(0).url());
  for (PolicyLimit& limit : config.limits) {
    limit.per = {"user", limit.name};
  }
  Policy policy{config, patient()};
  const auto request_of = [&](const char* user) {
    Attributes request{{"user", user}};
    for (const PolicyLimit& limit : config.limits) {
      request.set(limit.name, limit.name);
    }
    return request;
  };
  for (const char* expected : {"admitted", "admitted", "at-2", "at-2"}) {
    EXPECT_EQ(verdict_of(policy.check(request_of("a"))), expected);
  }
  for (const PolicyLimit& limit : config.limits) {
    EXPECT_EQ(policy.peek(limit.name, request_of("a")).remaining, limit.rate->capacity() - 2);
  }

  const auto keys_on = [&](std::size_t node) { return cluster.order(node, {"DBSIZE"}).integer; };
  const std::int64_t elsewhere = keys_on(1) + keys_on(2);
  ASSERT_TRUE(elsewhere > 0 && elsewhere < 12);
  cluster.order(1, {"FLUSHALL"});
  cluster.order(2, {"FLUSHALL"});
  cluster.order(0, {"FLUSHALL"});
  cluster.node(0).freeze();
  policy.check_async(request_of("a"), [&](Admission /*admission*/) { is_answered = true; });
  EXPECT_TRUE(eventually([&] { return keys_on(1) + keys_on(2) == elsewhere; }));
  EXPECT_FALSE(is_answered);
  cluster.node(0).thaw();
}

TEST(PolicyInRedis, ARequestThatWaitsForRedisHoldsNoSlot) {
  RedisServer server;
  Policy policy{
      {.store = server.url(),
       .limits = {{.name = "uploads", .in_flight = 1}, {.name = "rate", .rate = Rate{9, 1h}}}},
      patient()};
  server.freeze();
  policy.check_async({}, [](Admission admission) { EXPECT_TRUE(admission); });
  EXPECT_EQ(policy.peek("uploads", {}).remaining, 1);
  server.thaw();
}

TEST(PolicyInRedis, InAnOutageEachLimitDoesAsItSaysAndIsCountedAndReported) {
  RedisServer server;
  const auto limit = [](const char* name, WhenUnavailable choice, double share) {
    return PolicyLimit{.name = name,
                       .match = {{"kind", {name}}},
                       .rate = Rate{8, 1h},
                       .when_unavailable = choice,
                       .local_share = share};
  };
  std::atomic<int> errors = 0;
  Policy policy{{.store = server.url(),
                 .limits = {limit("open", WhenUnavailable::admit, 1),
                            limit("closed", WhenUnavailable::deny, 1),
                            limit("shared", WhenUnavailable::local, 0.25)}},
                {.redis = redis_store({}, [&](const RedisError&) { ++errors; })}};
  server.kill();
  std::string verdicts;
  for (const char* kind : {"open", "closed", "shared", "shared", "shared"}) {
    verdicts += verdict_of(policy.check({{"kind", kind}})) + " ";
  }
  EXPECT_EQ(verdicts, "admitted closed admitted admitted shared ");
  EXPECT_EQ(errors, 5);
  EXPECT_EQ(policy.counters().limits[2],
            (LimitCounters{.name = "shared", .matched = 3, .store_unavailable = 3}));
}

TEST(PolicyInRedis, ANewRateKeepsWhatWasCountedInAnOutage) {
  RedisServer server;
  server.kill();
  PolicyConfig config{
      .store = server.url(),
      .limits = {{.name = "all", .rate = Rate{1, 1h}, .when_unavailable = WhenUnavailable::local}}};
  Policy policy{config, patient()};
  EXPECT_EQ(verdict_of(policy.check({})), "admitted");
  config.limits[0].rate = Rate{2, 1h};
  policy.reload(config);
  EXPECT_EQ(verdict_of(policy.check({})), "admitted");
  EXPECT_EQ(verdict_of(policy.check({})), "all");
}

TEST(PolicyInRedis, ItsEndWaitsForChecksThatBeganBeforeReloads) {
  const RedisServer server;
  const SlowProxy proxy{server.port(), 20ms};
  std::atomic<int> admitted = 0;
  std::atomic<int> answered = 0;
  PolicyConfig config = many_limits(proxy.url());
  std::optional<Policy> policy{std::in_place, config, patient()};
  for (int round = 0; round < 10; ++round) {
    for (int request = 0; request < 4; ++request) {
      policy->check_async({{"user", std::to_string(round)}}, [&](Admission admission) {
        admitted += admission ? 1 : 0;
        ++answered;
      });
    }
    config.limits[0].name = "round-" + std::to_string(round);
    policy->reload(config);
  }
  policy.reset();
  EXPECT_EQ(answered, 40);
  EXPECT_EQ(admitted, 20);
}

}  // namespace
}  // namespace sluice::testing
