#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <utility>
#include <vector>

#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/clock/manual_clock.hpp>
#include <sluice/rate_limiter.hpp>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

using Log = RateLimiter<SlidingLog, ManualClock>;
using Entries = std::vector<std::pair<Duration, Cost>>;

Entries entries_of(const Log& log) {
  Entries entries;
  for (const SlidingLog::Entry& entry : log.entries()) {
    entries.emplace_back(entry.time, entry.cost);
  }
  return entries;
}

TEST(SlidingLog, ListsTheAdmissionsThatCountOldestFirst) {
  ManualClock clock;
  Log log{SlidingLog{Rate{10, 1s}}, clock};
  EXPECT_EQ(entries_of(log), Entries{});
  clock.set(100ms);
  ASSERT_TRUE(log.allow_n(4));
  clock.set(200ms);
  ASSERT_TRUE(log.allow_n(5));
  clock.set(300ms);
  ASSERT_FALSE(log.allow_n(2));
  ASSERT_TRUE(log.allow_n(0));
  clock.set(1100ms - 1ns);
  EXPECT_EQ(entries_of(log), (Entries{{100ms, 4}, {200ms, 5}}));
  clock.set(1100ms);
  EXPECT_EQ(entries_of(log), (Entries{{200ms, 5}}));
  log.reset();
  EXPECT_EQ(entries_of(log), Entries{});
}

TEST(SlidingLog, KeepsItsOrderWhileItGrowsAndExpires) {
  ManualClock clock;
  Log log{SlidingLog{Rate{1'000'000, 1s}}, clock};
  Entries expected;
  // Ever denser calls make the log grow after its oldest entries have gone.
  for (int call = 0; call < 300; ++call) {
    clock.advance((300 - call) * 1ms);
    const Duration now = clock.now().time_since_epoch();
    ASSERT_TRUE(log.allow_n(call + 1));
    expected.emplace_back(now, call + 1);
    std::erase_if(expected, [now](const auto& entry) { return entry.first <= now - 1s; });
    ASSERT_EQ(entries_of(log), expected) << "call " << call;
  }
}

TEST(SlidingLog, ItsMemoryFollowsTheEntriesAndNeitherTheLimitNorTheCost) {
  ManualClock clock;
  Log log{SlidingLog{Rate{Rate::max_limit, 1s}}, clock};
  ASSERT_TRUE(log.allow_n(1'000'000'000));
  EXPECT_EQ(log.entries().size(), 1U);
  EXPECT_LT(log.state_bytes(), 1024U);

  constexpr std::size_t entries_in_a_window = 1000;
  for (int call = 0; call < 10'000; ++call) {
    clock.advance(1ms);
    ASSERT_TRUE(log.allow());
  }
  EXPECT_GE(log.state_bytes(), entries_in_a_window * sizeof(Duration));
  EXPECT_LE(log.state_bytes(), entries_in_a_window * sizeof(SlidingLog::Entry) * 3);
}

TEST(SlidingLog, OrdinaryCallsGiveBackTheMemoryOfABurst) {
  for (const Duration pause : {Duration{24h * 21}, Duration{10min}}) {
    for (const bool wants_decision : {false, true}) {
      ManualClock clock;
      RateLimiter<SlidingLog, ManualClock> limiter{Rate{1'000'000, 1h}, clock};
      for (int call = 0; call < 20'000; ++call) {
        ASSERT_TRUE(limiter.allow());
      }
      ASSERT_GT(limiter.state_bytes(), 300'000U);
      while (clock.now().time_since_epoch() < 3h) {
        clock.advance(pause);
        ASSERT_TRUE(wants_decision ? limiter.try_acquire().allowed : limiter.allow());
      }
      EXPECT_LT(limiter.state_bytes(), 1000U);
      EXPECT_EQ(limiter.used(), pause == 10min ? 6 : 1);
    }
  }
}

}  // namespace
}  // namespace sluice::testing
