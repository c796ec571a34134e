#include <gtest/gtest.h>

#include "support/process.hpp"
#include "support/redis_server.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

TEST(SharedLimitExample, RunsAgainstTheServerThatItIsGiven) {
  const RedisServer server;
  const TemporaryFolder folder;
  Process example{{SLUICE_SHARED_LIMIT, server.url()}, folder.path() / "log"};
  EXPECT_EQ(example.wait(), 0) << example.output();
  EXPECT_EQ(server.command({"EXISTS", "sluice-example:{user-1}"}).integer, 1);
}

TEST(SharedLimitExample, HasNoDefaultServer) {
  const TemporaryFolder folder;
  Process example{{SLUICE_SHARED_LIMIT}, folder.path() / "log"};
  EXPECT_EQ(example.wait(), 1);
  EXPECT_TRUE(mentions(example.output(), {"usage"}));
}

}  // namespace
}  // namespace sluice::testing
