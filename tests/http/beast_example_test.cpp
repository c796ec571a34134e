#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "support/beast_example.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {
namespace {

using ::testing::HasSubstr;

// A server that waited for Redis would answer /health only after its call had timed out, and the
// limited request would then have no fields.
TEST(BeastServerExample, AnswersAnUnlimitedRouteWhileRedisIsPaused) {
  RedisServer redis;
  BeastExample server{{redis.url(), "20000"}};
  const ExampleConnection limited{server};
  const ExampleConnection unlimited{server};
  EXPECT_THAT(limited.ask("/"), HasSubstr("X-RateLimit-Remaining: 99"));

  redis.freeze();
  limited.send("/");
  for (int request = 0; request < 10; ++request) {
    EXPECT_THAT(unlimited.ask("/health"), HasSubstr("200 OK"));
  }
  redis.thaw();
  EXPECT_THAT(limited.receive(), HasSubstr("X-RateLimit-Remaining: 9"));
  server.process().signal(SIGTERM);
  EXPECT_EQ(server.process().wait(), 0);
}

TEST(BeastServerExample, CountsInMemoryWithoutAUrlAndRefundsAFailure) {
  const BeastExample server{{}};
  const ExampleConnection connection{server};
  EXPECT_THAT(connection.ask("/missing"), HasSubstr("404"));
  EXPECT_THAT(connection.ask("/"), HasSubstr("X-RateLimit-Remaining: 99"));
}

}  // namespace
}  // namespace sluice::testing
