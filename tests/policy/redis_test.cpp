#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <future>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "policy/redis_fixture.hpp"
#include "support/redis_cluster.hpp"
#include "support/redis_proxy.hpp"
#include "support/refusal.hpp"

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

std::int64_t scripts_run_by(const RedisServer& server) {
  return server.statistic("cmdstat_evalsha:calls=") + server.statistic("cmdstat_eval:calls=");
}

TEST(PolicyInRedis, OnOneServerOneScriptDecidesAllOfARequestsLimits) {
  const RedisServer server;
  Policy policy{many_limits(server.url()), patient()};
  ASSERT_EQ(verdict_of(policy.check({{"user", "warm"}})), "admitted");
  const std::int64_t before = scripts_run_by(server);
  for (const char* expected : {"admitted", "admitted", "at-2"}) {
    EXPECT_EQ(verdict_of(policy.check({{"user", "ann"}})), expected);
  }
  EXPECT_EQ(scripts_run_by(server) - before, 3);
  EXPECT_EQ(policy.peek("at-9", {{"user", "ann"}}).remaining, 7);
}

/// An address sends 200 requests at once for an account, and its own limit lets one of them in.
void expect_burst_to_spare_the_account(const std::string& url) {
  const PolicyLimit account{
      .name = "account", .per = {"user"}, .rate = Rate{5, 1h}, .block_for = 15min};
  for (const PolicyLimit& own : {PolicyLimit{.name = "rate", .per = {"from"}, .rate = Rate{1, 1h}},
                                 PolicyLimit{.name = "slots", .per = {"from"}, .in_flight = 1}}) {
    Policy policy{in_redis(url, {account, own}), patient()};
    ASSERT_EQ(verdict_of(policy.check({{"user", "warm"}, {"from", "warm"}})), "admitted");
    std::vector<Admission> admissions(200);
    std::atomic<int> answered = 0;
    for (Admission& admission : admissions) {
      policy.check_async({{"user", own.name}, {"from", "attacker"}}, [&](Admission given) {
        admission = std::move(given);
        ++answered;
      });
    }
    ASSERT_TRUE(eventually([&] { return answered == 200; }));
    EXPECT_EQ(policy.counters().admitted, 2U) << own.name;
    EXPECT_EQ(policy.counters().limits[0].denied, 0U) << own.name;
    EXPECT_EQ(policy.peek("account", {{"user", own.name}}).remaining, 4) << own.name;
  }
}

TEST(PolicyInRedis, ADeniedBurstHoldsNoChargeThatCouldDenyAnother) {
  const RedisServer server;
  expect_burst_to_spare_the_account(server.url());
}

/// Starts all checks while the server is paused, and returns how many are admitted.
int admitted_of_burst(Policy& policy, const RedisServer& server,
                      const std::vector<Attributes>& requests) {
  std::vector<Admission> admissions(requests.size());
  std::atomic<std::size_t> answered = 0;
  server.command({"CLIENT", "PAUSE", "20000", "WRITE"});
  for (std::size_t index = 0; index < requests.size(); ++index) {
    policy.check_async(requests[index], [&, index](Admission given) {
      admissions[index] = std::move(given);
      ++answered;
    });
  }
  server.command({"CLIENT", "UNPAUSE"});
  EXPECT_TRUE(eventually([&] { return answered == requests.size(); }));
  return static_cast<int>(
      std::ranges::count_if(admissions, [](const Admission& each) { return bool{each}; }));
}

TEST(PolicyInRedis, RequestsThatARateDeniesHoldNoSlotOfOthers) {
  const RedisServer server;
  Policy policy{in_redis(server.url(), {{.name = "rate", .per = {"from"}, .rate = Rate{1, 1h}},
                                        {.name = "slots", .in_flight = 10}}),
                patient()};
  ASSERT_EQ(verdict_of(policy.check({{"from", "warm"}})), "admitted");
  std::vector<Attributes> requests(30, Attributes{{"from", "flood"}});
  requests.push_back({{"from", "other"}});
  EXPECT_EQ(admitted_of_burst(policy, server, requests), 2);
}

TEST(PolicyInRedis, InAClusterChargesThatAreUndoneStartNoBlock) {
  RedisCluster cluster;
  Policy policy{
      in_redis(cluster.node(0).url(),
               {{.name = "account", .per = {"user"}, .rate = Rate{5, 1h}, .block_for = 15min},
                {.name = "address", .per = {"from"}, .rate = Rate{10, 1h}}}),
      patient()};
  for (int index = 0; index < 6; ++index) {
    static_cast<void>(policy.check({{"user", "guilty"}, {"from", "warm"}}));
  }
  EXPECT_EQ(policy.peek("account", {{"user", "guilty"}}).reason, Reason::blocked);
  std::vector<Attributes> requests;
  for (int index = 0; index < 200; ++index) {
    requests.push_back({{"user", std::to_string(index % 20)}, {"from", "flood"}});
  }
  EXPECT_LE(admitted_of_burst(policy, cluster.node(0), requests), 10);
  int blocked = 0;
  for (int user = 0; user < 20; ++user) {
    blocked +=
        policy.peek("account", {{"user", std::to_string(user)}}).reason == Reason::blocked ? 1 : 0;
  }
  EXPECT_LE(blocked, 2) << "ten admitted requests can fill two accounts";
}

TEST(PolicyInRedis, ProcessesThatDisagreeOnPerEachKeepTheirLimitAndBlock) {
  const RedisServer server;
  const auto per = [&](const char* attribute) {
    return in_redis(server.url(),
                    {{.name = "l", .per = {attribute}, .rate = Rate{5, 1h}, .block_for = 2h}});
  };
  Policy one{per("user"), patient()};
  Policy other{per("id"), patient()};
  for (int index = 0; index < 20; ++index) {
    EXPECT_EQ(verdict_of(one.check({{"user", "ann"}})), index < 5 ? "admitted" : "l");
    EXPECT_EQ(verdict_of(other.check({{"id", "ann"}})), index < 5 ? "admitted" : "l");
  }
  EXPECT_EQ(other.peek("l", {{"id", "ann"}}).reason, Reason::blocked);
}

TEST(PolicyInRedis, AKeyThatCannotBeReadTakesOnlyItsOwnLimitOffRedis) {
  const RedisServer server;
  Policy policy{in_redis(server.url(),
                         {{.name = "real", .per = {"user"}, .rate = Rate{2, 1h}},
                          {.name = "trial", .per = {"user"}, .rate = Rate{9, 1h}, .shadow = true}}),
                patient()};
  ASSERT_EQ(verdict_of(policy.check({{"user", "ann"}})), "admitted");
  server.command({"SET", "shop:trial:{ann}", "foreign"});
  EXPECT_EQ(verdict_of(policy.check({{"user", "ann"}})), "admitted");
  EXPECT_EQ(policy.check({{"user", "ann"}}).decision().reason, Reason::over_limit);
}

TEST(PolicyInRedis, BehindTwemproxyEachKeyIsCountedOnItsOwnServer) {
  if (!std::filesystem::exists(SLUICE_NUTCRACKER)) GTEST_SKIP() << "nutcracker is not installed";
  const std::array<RedisServer, 2> servers;
  const TemporaryFolder folder;
  const std::string address = "127.0.0.1:" + std::to_string(free_port());
  std::ofstream{folder.path() / "pool.yml"}
      << "pool:\n  listen: " << address << "\n  redis: true\n  hash: murmur\n  servers:\n"
      << "    - " << servers[0].address() << ":1\n    - " << servers[1].address() << ":1\n";
  const Process proxy{{SLUICE_NUTCRACKER, "-c", folder.path() / "pool.yml", "-a", "127.0.0.1", "-s",
                       std::to_string(free_port())},
                      folder.path() / "log"};
  Policy policy{
      in_redis("redis://" + address, {{.name = "each", .per = {"user"}, .rate = Rate{1, 1h}},
                                      {.name = "all", .rate = Rate{40, 1h}}}),
      patient()};
  ASSERT_TRUE(eventually([&] { return policy.peek("all", {}).reason == Reason::admitted; }));
  for (int user = 0; user < 50; ++user) {
    EXPECT_EQ(policy.check({{"user", std::to_string(user)}}).decision().reason,
              user < 40 ? Reason::admitted : Reason::over_limit);
  }
  for (const RedisServer& server : servers) {
    EXPECT_GT(server.command({"DBSIZE"}).integer, 0);
  }
  expect_burst_to_spare_the_account("redis://" + address);
}

TEST(PolicyInRedis, ACheckDoesNotWaitForACallback) {
  const RedisServer server;
  Policy policy{many_limits(server.url()), patient()};
  std::atomic<bool> is_in_callback = false;
  std::atomic<bool> is_checked = false;
  std::promise<void> ended;
  policy.check_async({{"user", "first"}}, [&](Admission /*admission*/) {
    is_in_callback = true;
    const bool has_seen_check = eventually([&] { return is_checked.load(); });
    EXPECT_TRUE(has_seen_check);
    if (has_seen_check) {
      EXPECT_EQ(verdict_of(policy.check({{"user", "inside"}})), "admitted");
    }
    ended.set_value();
  });
  ASSERT_TRUE(eventually([&] { return is_in_callback.load(); }));
  EXPECT_EQ(verdict_of(policy.check({{"user", "second"}})), "admitted");
  is_checked = true;
  ended.get_future().wait();
}

// With no other thread, a `fork` after the check can inherit no lock.
TEST(PolicyInRedis, ABlockingCheckStartsNoThread) {
  const std::filesystem::path tasks = "/proc/self/task";
  if (!std::filesystem::exists(tasks)) GTEST_SKIP() << "this system does not list threads";
  const auto threads = [&] {
    return std::distance(std::filesystem::directory_iterator{tasks}, {});
  };
  const RedisServer server;
  const auto before = threads();
  Policy policy{many_limits(server.url()), patient()};
  for (const char* expected : {"admitted", "admitted", "at-2"}) {
    EXPECT_EQ(verdict_of(policy.check({{"user", "ann"}})), expected);
  }
  EXPECT_LE(threads(), before);
}

class HeaderKeys : public ::testing::Test {
 protected:
  HeaderKeys() {
    options.now = [this] { return now; };
  }

  std::string ask(const std::string& token) {
    Policy policy{
        in_redis(server.url(),
                 {{.name = "api", .per = {"user", "header.authorization"}, .rate = Rate{3, 1h}}}),
        options};
    EXPECT_EQ(verdict_of(policy.check({{"user", std::to_string(++starts)}})), "admitted");
    return verdict_of(policy.check({{"user", "ann"}, {"header.authorization", token}}));
  }

  [[nodiscard]] bool is_stored(const std::string& text) const {
    return !server.command({"KEYS", "*" + text + "*"}).elements.empty();
  }

  RedisServer server;
  Duration now = 480'000h;
  PolicyOptions options = patient();
  int starts = 0;
};

TEST_F(HeaderKeys, AreInNoKeysName) {
  for (const char* expected : {"admitted", "admitted", "admitted", "api"}) {
    EXPECT_EQ(ask("Bearer s3cret"), expected);
  }
  EXPECT_EQ(ask("Bearer s3cret2"), "admitted");
  EXPECT_FALSE(is_stored("s3cret"));
}

TEST_F(HeaderKeys, TakeOverWhatWasCountedUnderTheirPlainNames) {
  RedisLimiter plain{RedisClient{server.url(), {.connect_timeout = 20s, .command_timeout = 20s}},
                     Rate{3, 1h},
                     {.prefix = "shop:api", .now = options.now}};
  ASSERT_TRUE(plain.allow_n("ann|s3cret", 2));
  EXPECT_EQ(ask("s3cret"), "admitted");
  EXPECT_EQ(ask("s3cret"), "api");
  EXPECT_FALSE(is_stored("s3cret"));
}

TEST_F(HeaderKeys, AreNotEvenSentOnceNoPlainNameCanCount) {
  EXPECT_EQ(ask("first"), "admitted");
  now += 4h;
  server.command({"CONFIG", "SET", "slowlog-log-slower-than", "0"});
  EXPECT_EQ(ask("s3cret"), "admitted");
  const RawReply log = server.command({"SLOWLOG", "GET", "1000"});
  ASSERT_GT(log.elements.size(), 2U);
  for (const RawReply& command : log.elements) {
    for (const RawReply& word : command.elements[3].elements) {
      EXPECT_EQ(word.text.find("s3cret"), std::string::npos);
    }
  }
}

TEST(PolicyInRedis, NeedsAPrefix) {
  EXPECT_TRUE(is_refused(
      [] {
        return Policy{{.store = "redis://127.0.0.1:1", .limits = {{.name = "a", .deny = true}}},
                      patient()};
      },
      {"prefix", R"("sluice")"}));
}

TEST(PolicyInRedis, ABannedClientsBurstLocksNobodyOut) {
  const RedisServer server;
  Policy policy{{.store = server.url(),
                 .prefix = "shop",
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

TEST(PolicyInRedis, InAClusterADenialLeavesNoChargeAndABurstHoldsNone) {
  RedisCluster cluster;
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
  expect_burst_to_spare_the_account(cluster.node(0).url());
}

TEST(PolicyInRedis, ARequestThatWaitsForRedisHoldsNoSlot) {
  RedisServer server;
  Policy policy{
      {.store = server.url(),
       .prefix = "shop",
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
                 .prefix = "shop",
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
      .store = server.url(), .prefix = "shop", .limits = {{.name = "all", .rate = Rate{1, 1h}}}};
  Policy policy{config, patient()};
  EXPECT_EQ(verdict_of(policy.check({})), "admitted");
  config.limits[0].rate = Rate{2, 1h};
  policy.reload(config);
  EXPECT_EQ(verdict_of(policy.check({})), "admitted");
  EXPECT_EQ(verdict_of(policy.check({})), "all");
  config.limits[0].rate = TokenBucket{Rate{2, 1h}};
  policy.reload(config);
  EXPECT_EQ(verdict_of(policy.check({})), "all");
}

TEST(PolicyInRedis, UsageOutlastsARestartWithAnotherAlgorithm) {
  const RedisServer server;
  const Rate rate{2, 1h};
  std::string verdicts;
  for (const AnyAlgorithm& rule : std::vector<AnyAlgorithm>{rate, TokenBucket{rate}, rate}) {
    Policy policy{in_redis(server.url(),
                           {{.name = "wide", .rate = Rate{9, 1h}}, {.name = "all", .rate = rule}}),
                  patient()};
    verdicts += verdict_of(policy.check({})) + " ";
  }
  EXPECT_EQ(verdicts, "admitted admitted all ");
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
