#include <gtest/gtest.h>

#include <chrono>

#include "support/keyed_fixture.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class KeepIdle : public KeyedFixture {
 protected:
  /// 20 regulars call every 5 s for three minutes, while new keys come faster than places are
  /// freed. Returns how many of the regulars' calls were denied.
  Id regulars_denied_in_a_flood(Duration keep_idle) {
    constexpr Id regulars = 20;
    const auto limiter = make(per(100, 1500ms), {.max_keys = 100, .keep_idle = keep_idle});
    Id denied = 0;
    for (Id second = 0; second < 180; ++second) {
      if (second % 5 == 0) denied += regulars - admit_each(*limiter, 0, regulars);
      clock().advance(1s - 1ns);
      admit_each(*limiter, 1000 + 110 * second, 1110 + 110 * second);
      clock().advance(1ns);
    }
    return denied;
  }
};
INSTANTIATE_TEST_SUITE_P(Every, KeepIdle, ::testing::ValuesIn(every_keyed_type()),
                         KeyedFixture::name);

TEST_P(KeepIdle, KeepsTheRegularsPlacesThroughAFloodOfNewKeys) {
  EXPECT_GT(regulars_denied_in_a_flood(0s), 200U);
  EXPECT_EQ(regulars_denied_in_a_flood(1min), 0U);
}

TEST_P(KeepIdle, APlaceIsFreedToTheNanosecondThatLongAfterTheUsageExpired) {
  const auto limiter = make(per(3, 1s), {.max_keys = 1, .keep_idle = 1min});
  const Duration expiry = limiter->try_acquire(1).reset_after;
  clock().set(30s);
  limiter->shrink_to_fit();
  EXPECT_EQ(usage_of(*limiter), Usage{});
  EXPECT_TRUE(retry_comes_true(*limiter, 2, 1));
  EXPECT_EQ(now(), expiry + 1min);
}

TEST_P(KeepIdle, NeitherARefundNorANewRuleCostsAKeyItsPlace) {
  const auto limiter = make(per(3, 1s), {.max_keys = 1, .keep_idle = 1min});
  ASSERT_TRUE(limiter->try_reserve(1, 1).refund());
  clock().set(30s);
  limiter->reconfigure(per(3, 1h));
  EXPECT_EQ(limiter->peek(2).retry_after, 30s);
  limiter->reset(1);
  EXPECT_TRUE(limiter->allow(2));
}

TEST_P(KeepIdle, ANegativeOneIsRefused) {
  EXPECT_TRUE(is_refused([&] { return make(per(3, 1s), {.keep_idle = -1s}); }, {"keep_idle"}));
}

}  // namespace
}  // namespace sluice::testing
