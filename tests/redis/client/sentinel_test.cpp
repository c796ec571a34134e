#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <string>
#include <thread>

#include "redis/client/counting.hpp"
#include "support/redis_sentinels.hpp"

namespace sluice::testing {
namespace {

/// One Sentinel, which watches a primary without a replica.
struct RedisSentinel : ::testing::Test {
  RedisSentinel() {
    sentinel.command(
        {"SENTINEL", "MONITOR", "limits", "127.0.0.1", std::to_string(server.port()), "1"});
  }

  static ScriptReply run_at(const std::string& rest) {
    return Counter{RedisClient{"redis+sentinel://" + rest, patient()}}.run();
  }

  RedisServer server;
  RedisServer sentinel{{"--sentinel"}};
};

TEST_F(RedisSentinel, OnesThatAreDeadFrozenOrIgnorantAreSkipped) {
  RedisServer frozen{{"--sentinel"}};
  frozen.freeze();
  const RedisServer ignorant{{"--sentinel"}};
  const std::string others = "127.0.0.1:" + std::to_string(free_port()) + ',' + frozen.address() +
                             ',' + ignorant.address();
  EXPECT_EQ(outcome(run_at(others + ',' + sentinel.address() + "/limits")), "1");
}

TEST_F(RedisSentinel, WhyThereIsNoPrimaryIsReported) {
  EXPECT_TRUE(failed_as(run_at(sentinel.address() + "/typo"), ErrorKind::refused, {"service"}));
  server.command({"REPLICAOF", "127.0.0.1", std::to_string(free_port())});
  EXPECT_TRUE(failed_as(run_at(sentinel.address() + "/limits"), ErrorKind::unreachable,
                        {"not the primary"}));
  sentinel.kill();
  EXPECT_TRUE(failed_as(run_at(sentinel.address() + "/limits"), ErrorKind::unreachable,
                        {sentinel.address(), "refused"}));
}

TEST_F(RedisSentinel, AKnownPrimaryIsUsedWhileNoSentinelAnswers) {
  const Counter counter{
      RedisClient{"redis+sentinel://" + sentinel.address() + "/limits", patient()}};
  EXPECT_EQ(counter.count(), "1");
  sentinel.kill();
  std::this_thread::sleep_for(300ms);  // The next call asks again.
  EXPECT_EQ(counter.count(), "2");
  EXPECT_EQ(counter.count(), "3");
}

TEST_F(RedisSentinel, ItMayHaveNoLoginThePrimarysOrItsOwn) {
  server.command({"ACL", "SETUSER", "app", "on", ">word", "~*", "+@all", "-role"});
  server.command({"ACL", "SETUSER", "default", "off"});
  const std::string url = "app:word@" + sentinel.address() + "/limits/2";
  EXPECT_EQ(outcome(run_at(url)), "1");
  sentinel.command({"ACL", "SETUSER", "app", "on", ">word", "+@all"});
  sentinel.command({"ACL", "SETUSER", "watcher", "on", ">other", "+@all"});
  sentinel.command({"ACL", "SETUSER", "default", "off"});
  EXPECT_EQ(outcome(run_at(url)), "2");
  EXPECT_EQ(outcome(run_at(url + "?sentinel_user=watcher&sentinel_password=other")), "3");
  EXPECT_TRUE(failed_as(run_at(url + "?sentinel_user=watcher&sentinel_password=wrong"),
                        ErrorKind::refused, {"WRONGPASS"}));
  EXPECT_EQ(outcome(run_at("app:word@" + sentinel.address() + "/limits")), "1");
}

TEST(RedisSentinelFailover, CallsUnderLoadAndAnIdleClientFollowIt) {
  SentinelGroup group{1};
  const std::string url = "redis+sentinel://" + group.sentinel(0).address() + "/limits/0";
  const Counter idle{RedisClient{url, patient()}};
  EXPECT_EQ(idle.count("before"), "1");
  const Counter counter{RedisClient{url, patient()}};
  std::atomic<int> calls = 0;
  Load load{8, [&] {
              // Each call has a key of its own, so one that ran twice would count 2.
              const ScriptReply reply = counter.run(std::to_string(++calls));
              EXPECT_TRUE(reply.error || reply.bytes == "1") << reply.bytes;
              std::this_thread::sleep_for(2ms);
            }};
  load.wait_for_steps(200);
  group.primary().kill();
  group.await_failover();
  const std::int64_t keys = group.primary().command({"DBSIZE"}).integer;
  EXPECT_TRUE(eventually([&] { return group.primary().command({"DBSIZE"}).integer > keys + 200; }));
  EXPECT_EQ(idle.count("after"), "1");
}

TEST_F(RedisSentinel, APrimaryThatWasReplacedIsLeftThoughItStillTakesWrites) {
  const Counter counter{
      RedisClient{"redis+sentinel://" + sentinel.address() + "/limits", patient()}};
  EXPECT_EQ(counter.count(), "1");
  const RedisServer successor;
  sentinel.command({"SENTINEL", "REMOVE", "limits"});
  sentinel.command(
      {"SENTINEL", "MONITOR", "limits", "127.0.0.1", std::to_string(successor.port()), "1"});
  EXPECT_TRUE(eventually([&] { return counter.count() == "1"; }));
  EXPECT_EQ(successor.command({"GET", "hits"}).text, "1");
}

}  // namespace
}  // namespace sluice::testing
