#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <future>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <sluice/policy/grpc.hpp>
#include <sluice/policy/redis.hpp>

#include "policy/grpc/server.hpp"
#include "support/process.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;
using grpc::INTERNAL, grpc::OK, grpc::RESOURCE_EXHAUSTED, grpc::UNAUTHENTICATED, grpc::UNAVAILABLE,
    grpc::UNKNOWN;

PolicyOptions stopped_clock() {
  return {.now = [] { return Duration{1h}; }};
}

PolicyLimit one_a_minute(std::vector<std::string> per = {}, PolicyMatch match = {}) {
  return {.name = "search",
          .match = std::move(match),
          .per = std::move(per),
          .rate = SlidingLog{Rate{1, 1min}}};
}

bool is_charged(const Policy& policy, std::string_view address) {
  return !policy.peek("search", {{"address", address}});
}

class Grpc : public ::testing::TestWithParam<GrpcApi> {};

INSTANTIATE_TEST_SUITE_P(, Grpc, ::testing::Values(GrpcApi::synchronous, GrpcApi::callback),
                         [](const auto& api) { return api.index == 0 ? "Sync" : "Callback"; });

TEST_P(Grpc, ADenialNamesItsLimitAndRoundsTheWaitUp) {
  std::atomic<Duration> now{1h};
  Policy policy{{.limits = {one_a_minute({"address"})}}, {.now = [&] { return now.load(); }}};
  GrpcServer server{GetParam(), policy};
  std::atomic<int> served = 0;
  server.handler = [&] {
    ++served;
    return grpc::Status::OK;
  };
  const GrpcAnswer first = server.call();
  EXPECT_EQ(first.code, OK) << first.message;
  EXPECT_EQ(first.pushback, "");
  EXPECT_TRUE(is_charged(policy, "127.0.0.1"));

  now = 1h + 10s + 700us;
  const GrpcAnswer second = server.call();
  EXPECT_EQ(second.code, RESOURCE_EXHAUSTED);
  EXPECT_EQ(second.message, "denied by the limit \"search\": over_limit");
  EXPECT_EQ(second.pushback, "50000");
  EXPECT_EQ(served, 1);
}

TEST_P(Grpc, AnIpv6PeerIsMatchedAndKeyed) {
  Policy policy{{.limits = {one_a_minute({"address"}, {{"address", {"::1"}}})}}, stopped_clock()};
  const GrpcServer server{GetParam(), policy, "[::1]"};
  if (!server.is_listening()) GTEST_SKIP() << "there is no IPv6 loopback";
  EXPECT_EQ(server.call().code, OK);
  EXPECT_EQ(server.call().code, RESOURCE_EXHAUSTED);
  EXPECT_TRUE(is_charged(policy, "::2"));
}

TEST_P(Grpc, PeersOnAUnixSocketShareAKeyUnlessTheyAreTrustedToNameAClient) {
  const TemporaryFolder folder;
  Policy policy{{.limits = {one_a_minute({"address"})}}, stopped_clock()};
  const GrpcServer server{GetParam(), policy, "unix:" + (folder.path() / "socket").string()};
  EXPECT_EQ(server.call({{"x-forwarded-for", "192.0.2.1"}}).code, OK);
  EXPECT_EQ(server.call({{"x-forwarded-for", "192.0.2.2"}}).code, RESOURCE_EXHAUSTED);
  EXPECT_TRUE(is_charged(policy, "unix:"));

  policy.reload({.trusted_proxies = {"unix:"}, .limits = {one_a_minute({"address"})}});
  EXPECT_EQ(server.call({{"x-forwarded-for", "192.0.2.2"}}).code, OK);
  EXPECT_TRUE(is_charged(policy, "192.0.2.2"));
}

TEST_P(Grpc, EveryLineOfForwardedForIsReadInOrder) {
  Policy policy{
      {.trusted_proxies = {"127.0.0.1", "10.0.0.0/8"}, .limits = {one_a_minute({"address"})}},
      stopped_clock()};
  const GrpcServer server{GetParam(), policy};
  const std::string field = "x-forwarded-for";
  EXPECT_EQ(
      server.call({{field, "192.0.2.9"}, {field, "192.0.2.1, 10.0.0.1"}, {field, "10.0.0.2"}}).code,
      OK);
  EXPECT_TRUE(is_charged(policy, "192.0.2.1"));
  EXPECT_FALSE(is_charged(policy, "192.0.2.9"));
}

TEST_P(Grpc, ASecondValueOfAnApiKeyGetsNoNewCount) {
  Policy policy{{.limits = {one_a_minute({"header.x-api-key"})}}, stopped_clock()};
  const GrpcServer server{GetParam(), policy};
  EXPECT_EQ(server.call({{"x-api-key", "mine"}}).code, OK);
  EXPECT_EQ(server.call({{"x-api-key", "mine"}, {"x-api-key", "1"}}).code, RESOURCE_EXHAUSTED);
}

TEST_P(Grpc, ALimitSeesEveryAttributeAndTheProgramsOwnComeFirst) {
  const PolicyMatch all{{"address", {"127.0.0.0/8"}}, {"method", {"POST"}},
                        {"host", {"shop.example"}},   {"path", {"/shop.Shop/*"}},
                        {"header.X-Team", {"red"}},   {"plan", {"free"}}};
  Policy policy{{.limits = {{.name = "closed", .match = all, .deny = true}}}};
  GrpcServer server{GetParam(), policy};
  EXPECT_EQ(server.call({{"x-team", "red"}, {"plan", "free"}}).code, OK);
  server.own = {{"plan", "free"}};
  EXPECT_EQ(server.call({{"x-team", "blue"}}).code, OK);
  EXPECT_EQ(server.call({{"x-team", "red"}}).code, RESOURCE_EXHAUSTED);
  server.own.set("header.x-team", "blue");
  EXPECT_EQ(server.call({{"x-team", "red"}}).code, OK);
}

TEST_P(Grpc, AMethodNameOfAnotherFormFailsTheCall) {
  Policy policy{PolicyConfig{}};
  GrpcServer server{GetParam(), policy};
  for (const std::string name : {"", "Search", "shop.Shop/Search", "/shop.Shop/", "//Search"}) {
    server.method_name = name;
    const GrpcAnswer answer = server.call();
    EXPECT_EQ(answer.code, INTERNAL) << name;
    EXPECT_THAT(answer.message, ::testing::HasSubstr('"' + name + "\" is not written as /package"));
  }
}

TEST_P(Grpc, TheStatusSettlesTheCall) {
  PolicyLimit limit = one_a_minute();
  limit.count = Counted::failures;
  Policy policy{{.limits = {limit}}, stopped_clock()};
  GrpcServer server{GetParam(), policy};
  EXPECT_EQ(server.call().code, OK);
  EXPECT_EQ(server.call().code, OK);
  server.handler = [] { return grpc::Status{UNAUTHENTICATED, "wrong password"}; };
  EXPECT_EQ(server.call().message, "wrong password");
  EXPECT_EQ(server.call().code, RESOURCE_EXHAUSTED);
}

TEST_P(Grpc, AFullTableIsUnavailable) {
  PolicyLimit limit = one_a_minute({"header.key"});
  limit.max_keys = 1;
  limit.when_full = WhenFull::deny;
  Policy policy{{.limits = {limit}}, stopped_clock()};
  const GrpcServer server{GetParam(), policy};
  EXPECT_EQ(server.call({{"key", "one"}}).code, OK);
  const GrpcAnswer answer = server.call({{"key", "another"}});
  EXPECT_EQ(answer.code, UNAVAILABLE);
  EXPECT_THAT(answer.message, ::testing::EndsWith("table_full"));
  EXPECT_GT(std::stol(answer.pushback), 0);
}

TEST_P(Grpc, RedisCountsTheCallsAndItsFailureIsUnavailable) {
  RedisServer redis;
  PolicyLimit limit = one_a_minute();
  limit.when_unavailable = WhenUnavailable::deny;
  limit.per = {"header.key"};
  Policy policy{{.store = redis.url(), .prefix = "grpc", .limits = {limit}},
                {.redis = redis_store({.command_timeout = 20s})}};
  const GrpcServer server{GetParam(), policy};
  EXPECT_EQ(server.call().code, OK);
  EXPECT_EQ(server.call().code, RESOURCE_EXHAUSTED);
  redis.kill();
  const GrpcAnswer answer = server.call({{"key", "another"}});
  EXPECT_EQ(answer.code, UNAVAILABLE);
  EXPECT_THAT(answer.message, ::testing::EndsWith("store_unavailable"));
  EXPECT_GT(std::stol(answer.pushback), 0);
}

/// Its own backoff is so short that it would use up both attempts at once.
constexpr const char* retry_once = R"({"methodConfig": [{
  "name": [{"service": "shop.Shop"}],
  "retryPolicy": {"maxAttempts": 2, "initialBackoff": "0.001s", "maxBackoff": "0.001s",
                  "backoffMultiplier": 1, "retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]})";

TEST_P(Grpc, AClientsRetryPolicyWaitsOutThePushback) {
  Policy policy{{.limits = {{.name = "search", .rate = SlidingLog{Rate{1, 300ms}}}}},
                stopped_clock()};
  GrpcServer server{GetParam(), policy};
  server.service_config = retry_once;
  EXPECT_EQ(server.call().code, OK);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(server.call().pushback, "300");
  EXPECT_GE(std::chrono::steady_clock::now() - start, 290ms);
  EXPECT_EQ(server.attempts, 3);
}

TEST_P(Grpc, AClientDoesNotRetryWhereWaitingCannotHelp) {
  Policy policy{{.limits = {{.name = "closed", .deny = true}}}};
  GrpcServer server{GetParam(), policy};
  server.service_config = retry_once;
  const GrpcAnswer answer = server.call();
  EXPECT_EQ(answer.code, RESOURCE_EXHAUSTED);
  EXPECT_EQ(answer.pushback, "-1");
  EXPECT_EQ(server.attempts, 1);
}

TEST(GrpcSync, ASlotIsHeldWhileTheHandlerRunsAndFreedIfItThrows) {
  Policy policy{{.limits = {{.name = "busy", .in_flight = 1}}}};
  GrpcServer server{GrpcApi::synchronous, policy};
  std::promise<GrpcAnswer> meanwhile;
  server.handler = [&]() -> grpc::Status {
    meanwhile.set_value(server.call());
    throw std::runtime_error{"the handler failed"};
  };
  ASSERT_EQ(server.call().code, UNKNOWN);
  EXPECT_EQ(meanwhile.get_future().get().code, RESOURCE_EXHAUSTED);
  EXPECT_TRUE(policy.peek("busy", {}));
}

TEST(GrpcSync, AMethodCanBeCalledWithNoServer) {
  Policy policy{{.limits = {one_a_minute({"address", "host"})}}, stopped_clock()};
  for (const grpc::StatusCode code : {OK, RESOURCE_EXHAUSTED}) {
    grpc::ServerContext context;
    const auto handler = [] { return grpc::Status::OK; };
    EXPECT_EQ(serve_grpc(policy, context, GrpcServer::path, handler).error_code(), code);
  }
}

TEST(GrpcCallback, ASlotIsHeldUntilTheCallIsFinished) {
  Policy policy{{.limits = {{.name = "busy", .in_flight = 1}}}};
  std::promise<GrpcCall> taken;
  GrpcServer server{GrpcApi::callback, policy};
  server.take_call = [&](GrpcCall call) { taken.set_value(std::move(call)); };
  auto first = std::async(std::launch::async, [&] { return server.call(); });
  GrpcCall call = taken.get_future().get();
  const GrpcAnswer second = server.call();
  EXPECT_EQ(second.code, RESOURCE_EXHAUSTED);
  EXPECT_EQ(second.pushback, "1000");
  call.finish(grpc::Status::OK);
  EXPECT_EQ(first.get().code, OK);
  EXPECT_TRUE(policy.peek("busy", {}));
}

TEST(GrpcCallback, TheMethodReturnsBeforeRedisAnswers) {
  RedisServer redis;
  PolicyLimit limit = one_a_minute();
  limit.when_unavailable = WhenUnavailable::deny;
  Policy policy{{.store = redis.url(), .prefix = "grpc", .limits = {limit}},
                {.redis = redis_store({.command_timeout = 20s})}};
  GrpcServer server{GrpcApi::callback, policy};
  server.after_method = [&] { redis.thaw(); };
  redis.freeze();
  EXPECT_EQ(server.call().code, OK);
}

TEST_P(Grpc, ManyClientsAtOnceGetExactlyTheLimit) {
  Policy policy{
      {.limits = {{.name = "search", .rate = Rate{30, 1min}}, {.name = "busy", .in_flight = 4}}},
      stopped_clock()};
  const GrpcServer server{GetParam(), policy};
  std::atomic<int> admitted = 0;
  std::vector<std::thread> clients(4);
  for (std::thread& client : clients) {
    client = std::thread{[&] {
      for (int calls = 0; calls < 15; ++calls) {
        if (server.call().code == OK) ++admitted;
      }
    }};
  }
  for (std::thread& client : clients) {
    client.join();
  }
  EXPECT_EQ(admitted, 30);
  EXPECT_EQ(policy.counters().limits[1].denied, 0U);
}

}  // namespace
}  // namespace sluice::testing
