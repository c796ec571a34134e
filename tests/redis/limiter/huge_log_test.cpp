#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <string>

#include <sluice/redis/detail/wire.hpp>

#include "redis/limiter/fixture.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// A log of 300,000 entries as release 1.0 leaves it: a permit of 10, then a cost of 1 for each
/// millisecond. A script's work is measured by the commands that it runs.
class HugeLog : public RedisLimiterFixture {
 protected:
  static constexpr std::int64_t entries = 300'000;

  HugeLog() {
    std::string bytes = command({"GET", name});
    for (std::int64_t serial = 2; serial <= entries; ++serial) {
      now += 1ms;
      detail::wire::put(bytes, now / 1us);
      detail::wire::put(bytes, serial + 9);
      bytes.append(four_bytes(serial));
    }
    std::string last_serial;
    detail::wire::put(last_serial, entries);
    command({"SET", name, bytes.replace(38, 8, last_serial).replace(74, 4, four_bytes(entries)),
             "EX", "3600"});
    reads_before_ = reads();
  }

  static std::string four_bytes(std::int64_t number) {
    return {static_cast<char>(number), static_cast<char>(number >> 8),
            static_cast<char>(number >> 16), '\0'};
  }

  std::int64_t reads() const {
    return server().statistic("cmdstat_getrange:calls=") - reads_before_;
  }

  const std::string name = "sluice:{key}";
  SharedLimiter limiter = make(SlidingLog{Rate{1'000'000, 10min}});
  Permit<> oldest = limiter.try_reserve("key", 10);

 private:
  std::int64_t reads_before_ = 0;
};

TEST_F(HugeLog, RefundsAnOldPermitWithoutRewritingTheRest) {
  EXPECT_TRUE(oldest.settle(4));
  EXPECT_LT(reads(), 100);
  EXPECT_EQ(limiter.used("key"), entries + 3);
  now += 10min - (entries - 1) * 1ms;
  EXPECT_EQ(limiter.used("key"), entries - 1);
}

TEST_F(HugeLog, MovesToAShorterWindowWithoutRewritingIt) {
  const SlidingLog shorter{Rate{1'000'000, 1min}};
  EXPECT_TRUE(limiter.allow("key", shorter));
  EXPECT_LT(reads(), 1500);
  EXPECT_EQ(limiter.used("key", shorter), entries + 10);
  now += 1us;
  EXPECT_EQ(limiter.used("key", shorter), 60'001);
}

TEST_F(HugeLog, GrowsByOneEntryForEachSliceAndFreesNothingEarly) {
  const long long size = std::stoll(command({"STRLEN", name}));
  for (int call = 0; call < 120; ++call) {
    now += 1ms;
    EXPECT_TRUE(limiter.allow("key"));
  }
  EXPECT_LE(std::stoll(command({"STRLEN", name})), size + 3 * 20);
  EXPECT_EQ(limiter.used("key"), entries + 9 + 120);
  EXPECT_EQ(limiter.peek("key").reset_after, 10min);
}

}  // namespace
}  // namespace sluice::testing
