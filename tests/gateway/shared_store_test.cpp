#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <map>
#include <string>
#include <vector>

#include "gateway/gateway.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

using StatusCounts = std::map<int, int>;

/// Each address sends 20 requests to each of two gateways, all at the same time.
StatusCounts race_two_gateways(const Words& flags, const Words& addresses) {
  const Gateway first{flags};
  const Gateway second{flags};
  std::vector<std::future<Statuses>> visits;
  for (const std::string& address : addresses) {
    for (const Gateway* gateway : {&first, &second}) {
      visits.push_back(
          std::async(std::launch::async, [=] { return gateway->from(address).statuses(20); }));
    }
  }
  StatusCounts counts;
  for (std::future<Statuses>& visit : visits) {
    for (const int status : visit.get()) {
      ++counts[status];
    }
  }
  return counts;
}

// One server for all, so each algorithm also meets the keys that the others left.
TEST(GatewaysOnRedis, TogetherAdmitExactlyTheLimitUnderEachAlgorithm) {
  const RedisServer redis;
  for (const char* name : {"fixed_window", "sliding_log", "sliding_window", "ring_window_strict",
                           "weighted_window", "token_bucket"}) {
    const Words flags{"--redis", redis.url(), "--limit", "25/day", "--algorithm", name};
    EXPECT_EQ(race_two_gateways(flags, {"127.0.0.2", "127.0.0.2"}),
              (StatusCounts{{200, 25}, {429, 55}}))
        << name;
  }
}

TEST(GatewaysOnRedis, TheDefaultGoesOnFromTheCountsOfTheRing) {
  const RedisServer redis;
  EXPECT_EQ(
      race_two_gateways({"--redis", redis.url(), "--limit", "25/day", "--algorithm", "ring_window"},
                        {"127.0.0.2"}),
      (StatusCounts{{200, 25}, {429, 15}}));
  EXPECT_EQ(race_two_gateways({"--redis", redis.url(), "--limit", "30/day"}, {"127.0.0.2"}),
            (StatusCounts{{200, 5}, {429, 35}}));
}

TEST(GatewaysOnRedis, TogetherAdmitExactlyTheGlobalLimit) {
  const RedisServer redis;
  const Words flags{"--redis", redis.url(), "--limit", "25/day", "--global-limit", "60/day"};
  EXPECT_EQ(race_two_gateways(flags, {"127.0.0.2", "127.0.0.3", "127.0.0.4"}),
            (StatusCounts{{200, 60}, {429, 60}}));
}

TEST(GatewaysOnRedis, ADenialByOneLimitLeavesNoChargeOnTheOther) {
  const RedisServer redis;
  const Words flags{"--redis", redis.url(), "--limit", "3/day"};
  const Gateway client_limit_only{flags};
  Words more_flags = flags;
  more_flags.insert(more_flags.end(), {"--global-limit", "4/h"});
  const Gateway both{more_flags};

  EXPECT_EQ(both.from("127.0.0.2").statuses(5), (Statuses{200, 200, 200, 429, 429}));
  EXPECT_EQ(both.from("127.0.0.3").statuses(4), (Statuses{200, 429, 429, 429}));
  EXPECT_THAT(both.from("127.0.0.3").get().get_header_value("RateLimit"),
              StartsWith(R"("global";r=0;)"));
  EXPECT_EQ(client_limit_only.from("127.0.0.3").statuses(3), (Statuses{200, 200, 429}));
}

TEST(GatewaysOnRedis, KeepTheLimitAloneAndLogWhileItIsDownAndShareItAgainAfterwards) {
  RedisServer redis;
  const Gateway gateway{{"--redis", redis.url(), "--limit", "1/h", "--global-limit", "9/h"}};
  Visitor visitor = gateway.from("127.0.0.2");
  EXPECT_EQ(visitor.statuses(2), (Statuses{200, 429}));

  redis.kill();
  EXPECT_EQ(visitor.statuses(2), (Statuses{200, 503}));
  EXPECT_THAT(gateway.log(), HasSubstr("gateway: Redis: "));

  redis.restart();
  EXPECT_TRUE(eventually([&] { return gateway.from("127.0.0.2").get().status == 429; }));
}

}  // namespace
}  // namespace sluice::testing
