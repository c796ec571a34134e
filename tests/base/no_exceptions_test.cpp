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

TEST(WithoutExceptions, SeparateLimitersAreStillRefunded) {
  RateLimiter roomy{Rate{2, 24h}};
  RateLimiter tight{Rate{1, 24h}};
  EXPECT_TRUE(try_acquire_all(1, roomy, tight));
  EXPECT_FALSE(try_acquire_all(1, roomy, tight));
  EXPECT_EQ(roomy.used(), 1);
}

}  // namespace
}  // namespace sluice::testing
