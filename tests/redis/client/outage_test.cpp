#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "redis/client/counting.hpp"
#include "redis/client/fake_server.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {
namespace {

void say_nothing(Peer peer) {
  while (!peer.read().empty()) {
  }
}

TEST(RedisOutage, TheFirstCallAfterARestartWorks) {
  RedisServer server;
  const Counter counter{RedisClient{server.url(), patient()}};
  EXPECT_EQ(counter.count(), "1");
  server.restart();
  EXPECT_EQ(counter.count(), "1");
  server.kill();
  EXPECT_TRUE(failed_as(counter.run(), ErrorKind::unreachable, {server.address(), "refused"}));
  server.restart();
  EXPECT_EQ(counter.count(), "1");
}

TEST(RedisOutage, ACallWhoseReplyIsLostIsNotSentAgain) {
  const RedisServer server;
  std::atomic<bool> loses_reply = false;
  const FakeServer door{[&](Peer peer) {
    peer.relay_to(server.port(), [&] { return !loses_reply.exchange(false); });
  }};
  const Counter counter{RedisClient{{door.url(), server.url()}, patient()}};
  EXPECT_EQ(counter.count(), "1");
  loses_reply = true;
  EXPECT_TRUE(failed_as(counter.run(), ErrorKind::no_reply));
  EXPECT_EQ(counter.count(), "3");
  loses_reply = true;
  EXPECT_THAT(counter.count_each({"hits", "other"}),
              ::testing::Each(::testing::HasSubstr("no reply")));
  EXPECT_EQ(counter.count(), "5");
}

TEST(RedisOutage, ASilentServerCostsOneTimeoutAndIsThenLeftAlone) {
  const FakeServer server{say_nothing};
  std::vector<RedisError> errors;
  RedisLimiter<FixedWindow> limiter{
      RedisClient{server.url(), {.command_timeout = 200ms, .outage_pause = 1h}},
      FixedWindow{Rate{1, 1h}},
      {.on_error = [&](const RedisError& error) { errors.push_back(error); }}};
  for (int call = 0; call < 20; ++call) {
    EXPECT_EQ(limiter.try_acquire("k").reason, Reason::store_unavailable);
  }
  ASSERT_EQ(errors.size(), 20U);
  EXPECT_TRUE(mentions(errors.front().message, {"no reply: timed out"}));
  EXPECT_TRUE(mentions(errors.back().message, {"not tried"}));
  EXPECT_EQ(server.connections(), 1);
}

TEST(RedisOutage, ALoginThatGetsNoAnswerEndsAtTheConnectTimeout) {
  const FakeServer server{say_nothing};
  const Counter counter{RedisClient{
      server.url() + "/1", {.connect_timeout = 50ms, .command_timeout = 1h, .outage_pause = 1h}}};
  EXPECT_TRUE(failed_as(counter.run(), ErrorKind::unreachable, {"timed out"}));
  EXPECT_TRUE(failed_as(counter.run(), ErrorKind::unreachable, {"not tried"}));
}

TEST(RedisOutage, AServerThatDribblesDoesNotStretchTheDeadline) {
  const FakeServer server{[](Peer peer) {
    peer.write("$1000\r\n");
    for (int sent = 0; sent < 900 && peer.write("x"); ++sent) {
      std::this_thread::sleep_for(10ms);
    }
  }};
  const Counter counter{RedisClient{server.url(), {.command_timeout = 200ms}}};
  EXPECT_TRUE(failed_as(counter.run(), ErrorKind::no_reply, {"timed out"}));
}

TEST(RedisOutage, AServerOfAnotherProtocolIsNamedAsSuch) {
  const FakeServer server{[](Peer peer) {
    peer.write("HTTP/1.1 400 Bad Request\r\n\r\n");
    say_nothing(peer);
  }};
  const Counter counter{RedisClient{server.url(), patient()}};
  EXPECT_TRUE(failed_as(counter.run(), ErrorKind::no_reply, {"protocol"}));
}

TEST(RedisOutage, AFrozenServerIsUsedAgainAndItsLateReplyIsNobodys) {
  RedisServer server;
  const Counter counter{RedisClient{server.url(), {.outage_pause = 20ms}}};
  server.command({"SET", "late", "100"});
  EXPECT_EQ(counter.count(), "1");
  server.freeze();
  EXPECT_TRUE(failed_as(counter.run("late"), ErrorKind::no_reply, {"timed out"}));
  server.thaw();
  ScriptReply reply;
  EXPECT_TRUE(eventually([&] { return !(reply = counter.run()).error; }));
  EXPECT_EQ(reply.bytes, "2");
  EXPECT_EQ(counter.count(), "3");
}

TEST(RedisBreaker, AfterThePauseOneProbeGoesAtATime) {
  using Entry = detail::redis::Breaker::Entry;
  const detail::redis::Time start;
  detail::redis::Breaker breaker;
  breaker.trip(start + 1s);
  EXPECT_EQ(breaker.enter(start + 999ms), Entry::barred);
  EXPECT_EQ(breaker.enter(start + 1s), Entry::probe);
  EXPECT_EQ(breaker.enter(start + 2s), Entry::barred);
  breaker.trip(start + 3s);
  breaker.end_probe(false);
  EXPECT_EQ(breaker.enter(start + 2s), Entry::barred);
  EXPECT_EQ(breaker.enter(start + 3s), Entry::probe);
  breaker.end_probe(true);
  EXPECT_EQ(breaker.enter(start + 3s), Entry::usual);
}

struct RedisFailover : ::testing::Test {
  void fail_over() const {
    ASSERT_EQ(first.command({"REPLICAOF", "127.0.0.1", std::to_string(second.port())}).text, "OK");
  }

  RedisServer first;
  RedisServer second;
};

TEST_F(RedisFailover, AnAddressThatNowLeadsToTheNewPrimaryIsConnectedToAgain) {
  std::atomic<int> primary = first.port();
  const FakeServer door{[&](Peer peer) { peer.relay_to(primary); }};
  const Counter counter{RedisClient{door.url(), patient()}};
  EXPECT_EQ(counter.count(), "1");
  primary = second.port();
  fail_over();
  EXPECT_THAT(counter.count_each({"a", "b"}), ::testing::ElementsAre("1", "1"));
  EXPECT_EQ(second.command({"DBSIZE"}).integer, 2);
}

TEST_F(RedisFailover, TheNextUrlTakesOverFromAReplica) {
  const Counter counter{RedisClient{{first.url(), second.url()}, patient()}};
  EXPECT_EQ(counter.count(), "1");
  fail_over();
  EXPECT_EQ(counter.count("after"), "1");
  EXPECT_EQ(counter.count("after"), "2");
  EXPECT_EQ(first.statistic("errorstat_READONLY:count="), 1);
}

TEST_F(RedisFailover, TheNextUrlTakesOverFromADeadServer) {
  const Counter counter{RedisClient{{first.url(), second.url()}, patient()}};
  first.kill();
  EXPECT_EQ(counter.count(), "1");
}

TEST_F(RedisFailover, AServerThatStaysAReplicaIsReportedAfterTwoTries) {
  fail_over();
  const Counter counter{RedisClient{first.url(), patient()}};
  EXPECT_TRUE(failed_as(counter.run(), ErrorKind::refused, {"READONLY"}));
  EXPECT_EQ(first.statistic("errorstat_READONLY:count="), 2);
}

}  // namespace
}  // namespace sluice::testing
