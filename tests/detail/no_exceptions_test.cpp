#include <gtest/gtest.h>

#include <chrono>

#include <sluice/sluice.hpp>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

TEST(WithoutExceptionsDeathTest, ABadRuleAbortsWithTheValueAndTheRange) {
  EXPECT_DEATH(static_cast<void>(Rate(-7, 1s)), "limit is -7.* 1 to 999999999999999");
}

TEST(WithoutExceptions, TryParseStillReturnsItsError) {
  EXPECT_FALSE(Rate::try_parse("0/s").has_value());
  RateLimiter limiter{*Rate::try_parse("1/day")};
  EXPECT_TRUE(limiter.allow());
  EXPECT_FALSE(limiter.allow());
}

}  // namespace
}  // namespace sluice::testing
