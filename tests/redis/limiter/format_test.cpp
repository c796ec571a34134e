#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "redis/limiter/fixture.hpp"

// Later releases promise to open format version 1, so never edit these bytes or names.
namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// A key that took 3 at the fixture's first time, and reserved 4 ten seconds later.
struct PinnedValue {
  AnyAlgorithm rule;
  Cost used;
  Duration reset_after;
  std::string_view hex;

  [[nodiscard]] std::string bytes() const {
    std::string result;
    for (std::size_t at = 0; at < hex.size(); at += 2) {
      result.push_back(static_cast<char>(std::stoi(std::string{hex.substr(at, 2)}, nullptr, 16)));
    }
    return result;
  }
};

std::vector<PinnedValue> pinned_values() {
  const Rate rate{10, 1min};
  return {
      {FixedWindow{rate, {.alignment = Alignment::clock, .offset = 5s}}, 7, 35s,
       "736c0101000000000000244000000000389c8c4100000000d0125341010000000000801cc8400000000000"
       "00f03f0000000000000000005adb629028184300000000000000000079e55c902818430000000000001c40"},
      {SlidingLog{rate}, 7, 60s,
       "736c0102000000000000244000000000389c8c410000000000000000000000000000801cc8400000000000"
       "0000400000000000000000005adb6290281843000000000000000000000000020000000000000000000000"
       "0000796090281843000000000000084001000000005adb62902818430000000000001c4002000000"},
      {RingWindow{rate, {.buckets = 6, .strict = true}}, 7, 70s,
       "736c0103000000000000244000000000389c8c410000000000001840010000000000801cc8400000000000"
       "0000400000000000000000005adb6290281843000000000000000000000000020000000000000000000000"
       "fc59db6290281843000000000000084001000000fcb33d65902818430000000000001c4002000000"},
      {WeightedWindow{rate}, 7, 110s,
       "736c0104000000000000244000000000389c8c410000000000000000000000000000801cc8400000000000"
       "0000400000000000000000005adb6290281843000000000000000000007960902818430000000000000000"
       "0000000000001c400000000000000000"},
      {TokenBucket{rate, {.burst = 20}}, 6, 32s,
       "736c0105000000000000244000000000389c8c410000000000003440000000000000801cc8400000000000"
       "00f03f0000000000000000005adb62902818430000000000000000007a7c6a902818430000000000000000"
       "000000000000f03f0000000080847e410000000000000000"},
  };
}

using FormatVersion1 = RedisLimiterFixture;

TEST_F(FormatVersion1, Opens) {
  now += 10s;
  for (const PinnedValue& value : pinned_values()) {
    SCOPED_TRACE(value.rule.name());
    command({"SET", "sluice:{key}", value.bytes(), "EX", "3600"});
    SharedLimiter limiter = make(value.rule);
    EXPECT_EQ(limiter.peek("key").reset_after, value.reset_after);
    EXPECT_TRUE(limiter.allow("key"));
    EXPECT_EQ(limiter.used("key"), value.used + 1);
  }
}

TEST_F(FormatVersion1, OpensWithABlock) {
  const PinnedValue value = pinned_values().front();
  const PinnedValue block_end{value.rule, 0, {}, "002aee7590281843"};
  command({"SET", "sluice:{key}", value.bytes().replace(62, 8, block_end.bytes()), "EX", "3600"});
  now += 10s;
  EXPECT_EQ(make(value.rule).try_acquire("key").retry_after, 80s);
}

TEST_F(FormatVersion1, IsWhatIsWritten) {
  const Duration start = now;
  for (const PinnedValue& value : pinned_values()) {
    SharedLimiter limiter = make(value.rule);
    EXPECT_TRUE(limiter.reset("key"));
    now = start;
    EXPECT_TRUE(limiter.allow_n("key", 3));
    now += 10s;
    EXPECT_TRUE(limiter.try_reserve("key", 4));
    // Those eight bytes are random.
    EXPECT_EQ(command({"GET", "sluice:{key}"}).erase(30, 8), value.bytes().erase(30, 8))
        << value.rule.name();
  }
}

TEST_F(FormatVersion1, NamesItsKeysSo) {
  SharedPair limiter = make_pair({Rate{1, 1s}, Rate{1, 1s}}, {.prefix = "api"});
  EXPECT_TRUE(limiter.allow(""));
  EXPECT_TRUE(limiter.allow("a:{5%}"));
  EXPECT_EQ(
      command({"EXISTS", "api:{%}", "api:{%}:1", "api:{a:%7B5%25%7D}", "api:{a:%7B5%25%7D}:1"}),
      "4");
}

}  // namespace
}  // namespace sluice::testing
