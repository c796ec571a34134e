#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <memory>
#include <string>

#include "redis/client/counting.hpp"
#include "redis/client/fake_server.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {
namespace {

TEST(RedisLogin, ThePasswordMustBeRight) {
  const RedisServer server{{"--requirepass", "p@ss w%rd"}};
  const auto run_as = [&](const std::string& login) {
    return Counter{RedisClient{"redis://" + login + server.address(), patient()}}.run();
  };
  EXPECT_TRUE(failed_as(run_as(""), ErrorKind::refused, {"NOAUTH"}));
  EXPECT_TRUE(failed_as(run_as(":wrong@"), ErrorKind::refused, {"WRONGPASS"}));
  EXPECT_EQ(outcome(run_as(":p%40ss%20w%25rd@")), "1");
  EXPECT_EQ(outcome(run_as("default:p%40ss%20w%25rd@")), "2");
}

TEST(RedisLogin, NothingRunsAfterAFailedOne) {
  const RedisServer server;
  for (const std::string& url : {"redis://nobody:word@" + server.address(), server.url() + "/99"}) {
    EXPECT_TRUE(failed_as(Counter{RedisClient{url, patient()}}.run(), ErrorKind::refused));
  }
  EXPECT_EQ(server.command({"DBSIZE"}).integer, 0);
}

TEST(RedisConnection, TcpAndAUnixSocketReachTheDatabaseNamed) {
  const RedisServer server;
  const auto count_at = [](const std::string& url) {
    return Counter{RedisClient{url, patient()}}.count();
  };
  EXPECT_EQ(count_at(server.url() + "/3"), "1");
  EXPECT_EQ(count_at("unix://" + server.socket_path() + "?db=3"), "2");
  EXPECT_EQ(count_at("unix://" + server.socket_path()), "1");
}

TEST(RedisConnection, AnIpv6HostIsReached) {
  const RedisServer server{{"--bind", "127.0.0.1", "-::1"}};
  if (!std::ifstream{"/proc/net/if_inet6"}.ignore().good()) GTEST_SKIP() << "no IPv6 here";
  const Counter counter{RedisClient{"redis://[::1]:" + std::to_string(server.port()), patient()}};
  EXPECT_EQ(counter.count(), "1");
}

TEST(RedisConnection, CopiesOnManyThreadsShareOneConnection) {
  const RedisServer server;
  const FakeServer door{[&](Peer peer) { peer.relay_to(server.port()); }};
  const RedisClient client{door.url(), patient(2)};
  EXPECT_EQ(door.connections(), 0);
  Load load{12, [&] { EXPECT_FALSE(Counter{client}.run().error); }};
  load.wait_for_steps(500);
  const int calls = load.stop();
  EXPECT_EQ(server.command({"GET", "hits"}).text, std::to_string(calls));
  EXPECT_EQ(door.connections(), 1);
}

TEST(RedisConnection, ANameLookUpThatHangsHoldsUpNoCallAndServesALaterOne) {
  using namespace detail::redis;
  const RedisServer server;
  struct Gate {
    std::atomic<bool> is_open = false;
    std::atomic<int> lookups = 0;
  };
  const auto gate = std::make_shared<Gate>();
  Settings settings{{"redis://cache.invalid"}, {.command_timeout = 200ms, .outage_pause = 0s}};
  settings.resolver = [gate, port = server.port()](const Address&) {
    ++gate->lookups;
    eventually([&] { return gate->is_open.load(); });
    // The first address refuses, so the second must be tried.
    Resolved found = get_addresses({"127.0.0.1", free_port()}, AI_NUMERICHOST);
    found.addresses.push_back(get_addresses({"127.0.0.1", port}, AI_NUMERICHOST).addresses.at(0));
    return found;
  };
  ProcessLoop loop{settings};
  const RedisScript script{counting_source};
  const ScriptCall input{{"hits"}, {}};
  const auto run = [&] { return run_batch(loop.get(), script, {&input, 1}, 200ms).at(0); };
  for (int call = 0; call < 3; ++call) {
    EXPECT_TRUE(failed_as(run(), ErrorKind::unreachable, {"looking up"}));
  }
  EXPECT_TRUE(eventually([&] { return gate->lookups > 0; }));
  EXPECT_EQ(gate->lookups, 1);
  gate->is_open = true;
  EXPECT_TRUE(eventually([&] { return !run().error; }));
}

TEST(RedisConnection, WritingToAClosedSocketRaisesNoSignal) {
  // The default action ends the program, and the test with it.
  const auto previous = std::signal(SIGPIPE, SIG_DFL);
  const FakeServer server{[](Peer) {}};
  const RedisClient client{server.url(), patient()};
  // NOLINTNEXTLINE(bugprone-string-constructor): it must not fit in the socket's buffers.
  const ScriptCall large{{"k"}, {std::string(16'000'000, 'x')}};
  EXPECT_TRUE(failed_as(client.run(RedisScript{""}, large), ErrorKind::no_reply));

  detail::redis::Socket socket;
  detail::redis::Socket peer;
  ASSERT_TRUE(socket.pair_with(peer));
  peer.close();
  EXPECT_FALSE(socket.write("x"));
  EXPECT_EQ(std::signal(SIGPIPE, previous), SIG_DFL);
}

}  // namespace
}  // namespace sluice::testing
