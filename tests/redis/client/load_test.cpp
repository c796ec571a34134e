#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>

#include "redis/client/counting.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {
namespace {

TEST(RedisLoad, FourProcessesTogetherAdmitExactlyTheLimit) {
  const RedisServer server;
  std::array<pid_t, 4> children{};
  for (pid_t& child : children) {
    child = ::fork();
    ASSERT_GE(child, 0);
    if (child != 0) continue;
    RedisLimiter<FixedWindow> limiter{RedisClient{server.url(), patient()},
                                      FixedWindow{Rate{250, 1h}}};
    server.command({"INCR", "ready"});
    eventually([&] { return server.command({"GET", "ready"}).text == "4"; });
    int admitted = 0;
    for (int call = 0; call < 200; ++call) {
      admitted += limiter.allow("shared") ? 1 : 0;
    }
    ::_exit(admitted);
  }
  int total = 0;
  for (const pid_t child : children) {
    int status = 0;
    ASSERT_EQ(::waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFEXITED(status));
    total += WEXITSTATUS(status);
  }
  EXPECT_EQ(total, 250);
}

TEST(RedisLoad, AServerKilledUnderLoadRunsNoCallTwiceAndLosesNoneThatItAnswered) {
  // The log survives the kills, so the count is that of all the runs.
  RedisServer server{{"--appendonly", "yes", "--appendfsync", "no"}};
  const Counter counter{RedisClient{server.url(), patient(3)}};
  std::atomic<int> answered = 0;
  std::atomic<int> in_doubt = 0;
  std::atomic<int> not_run = 0;
  Load load{
      4, [&] {
        const ScriptReply reply = counter.run();
        if (reply.error) std::this_thread::sleep_for(1ms);
        ++(!reply.error ? answered : reply.error->kind == ErrorKind::no_reply ? in_doubt : not_run);
      }};
  for (int kills = 0; kills < 3; ++kills) {
    load.wait_for_steps(100);
    server.kill();
    load.wait_for_steps(20);
    server.restart();
    const int before = answered;
    EXPECT_TRUE(eventually([&] { return answered > before + 50; }));
  }
  load.stop();
  const int runs = std::stoi(server.command({"GET", "hits"}).text);
  EXPECT_GE(runs, answered);
  EXPECT_LE(runs, answered + in_doubt);
  EXPECT_GT(not_run, 0);
}

}  // namespace
}  // namespace sluice::testing
