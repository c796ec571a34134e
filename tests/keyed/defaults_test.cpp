#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <random>
#include <string>
#include <tuple>

#include <sluice/sluice.hpp>

// What a user gets who names no algorithm and no option.
namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

template <class Key = std::string>
using DefaultTable = KeyedLimiter<Key, RateLimiter<>::Algorithm, ManualClock>;

TEST(ByDefault, NoWindowHoldsMoreThanTheLimitUnderRandomBursts) {
  for (const Cost limit : {10, 100, 5000}) {
    ManualClock clock;
    RateLimiter limiter{Rate{limit, 1s}, clock};
    std::mt19937_64 engine{1};  // NOLINT(cert-msc*): the same traffic in every run
    std::deque<ManualClock::time_point> in_window;
    std::size_t most = 0;
    for (int burst = 0; burst < 100; ++burst) {
      clock.advance(engine() % 1000 * 1ms);
      for (auto call = engine() % static_cast<std::size_t>(2 * limit); call > 0; --call) {
        clock.advance(1us);
        if (limiter.allow()) in_window.push_back(clock.now());
        while (!in_window.empty() && in_window.front() + 1s <= clock.now())
          in_window.pop_front();
        most = std::max(most, in_window.size());
      }
    }
    EXPECT_EQ(most, limit);
  }
}

TEST(ByDefault, AClientThatCallsAtExactlyTheRateIsAlwaysAdmitted) {
  for (const Cost limit : {1, 7, 60, 100}) {
    ManualClock clock;
    RateLimiter limiter{Rate{limit, 42s}, clock};
    for (Cost call = 0; call < 10 * limit; ++call) {
      ASSERT_TRUE(limiter.allow()) << call << " of " << limit;
      clock.advance(Duration{42s} / limit);
    }
  }
}

TEST(ByDefault, AFloodOfMadeUpKeysDeniesFewOthersAndLetsNobodyPastTheLimit) {
  ManualClock clock;
  DefaultTable<> limiter{Rate{20, 1min}, {.max_keys = 10'000}, clock};
  DefaultTable<> table_alone{
      Rate{20, 1min}, {.max_keys = 10'000, .when_full = WhenFull::deny}, clock};
  int denied_newcomers = 0;
  int denied_regulars = 0;
  std::deque<ManualClock::time_point> greedy;
  for (int call = 0; call < 120'000; ++call) {
    clock.advance(1500us);
    static_cast<void>(limiter.allow("made up " + std::to_string(call)));
    static_cast<void>(table_alone.allow("made up " + std::to_string(call)));
    if (call % 50 != 0 || call < 20'000) continue;
    denied_newcomers += limiter.allow("newcomer " + std::to_string(call)) ? 0 : 1;
    denied_regulars += limiter.allow("regular " + std::to_string(call / 50 % 200)) ? 0 : 1;
    if (limiter.allow("greedy")) greedy.push_back(clock.now());
    while (!greedy.empty() && greedy.front() + 1min <= clock.now()) {
      greedy.pop_front();
    }
    ASSERT_LE(greedy.size(), 20U);
  }
  EXPECT_LT(denied_newcomers, 20) << "of 2,000";
  EXPECT_LT(denied_regulars, 20) << "of 2,000";
  EXPECT_LE(limiter.size(), 10'000U);
  EXPECT_LT(limiter.state_bytes(), table_alone.state_bytes() * 22 / 10);
}

TEST(ByDefault, AKeyTakesLittleRoomForItsCalls) {
  const auto bytes_a_key = [](int calls, Cost cost) {
    ManualClock clock;
    DefaultTable<> limiter{Rate{100 * cost, 1min}, clock};
    const std::size_t empty = limiter.state_bytes();
    for (int call = 0; call < calls * 4000; ++call) {
      clock.advance(140us);
      EXPECT_TRUE(limiter.allow_n(std::to_string(call % 4000), cost));
    }
    return (limiter.state_bytes() - empty) / 4000;
  };
  for (const Cost cost : {1, 4000}) {
    EXPECT_LT(bytes_a_key(2, cost), 200U);
    EXPECT_LE(bytes_a_key(20, cost), 400U);
    EXPECT_LE(bytes_a_key(100, cost), 1000U);
  }
}

std::string long_key(int number) {
  return std::string(8000, 'x').append(std::to_string(number));
}

TEST(ByDefault, LongKeysTakeLittleRoomAndOneThatIsShownCanBePassedBack) {
  DefaultTable<> limiter{Rate{1, 1h}, ManualClock{}};
  for (int number = 0; number < 1000; ++number) {
    ASSERT_TRUE(limiter.allow(long_key(number)));
  }
  EXPECT_LT(limiter.state_bytes(), 1000U * 600);
  limiter.for_each([&](const std::string& key, Cost) {
    EXPECT_TRUE(key.starts_with(std::string(200, 'x')));
    limiter.reset(key);
  });
  EXPECT_EQ(limiter.size(), 0U);
}

TEST(ByDefault, ALongTextInATupleIsShortenedToo) {
  using Key = std::tuple<int, std::string>;
  DefaultTable<Key> limiter{Rate{1, 1h}, ManualClock{}};
  EXPECT_TRUE(limiter.allow({1, long_key(1)}));
  EXPECT_TRUE(limiter.allow({1, long_key(2)}));
  EXPECT_FALSE(limiter.allow({1, long_key(1)}));
  limiter.for_each([](const Key& key, Cost) { EXPECT_EQ(std::get<1>(key).size(), 256U); });
}

}  // namespace
}  // namespace sluice::testing
