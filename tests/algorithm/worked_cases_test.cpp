#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstddef>

#include "support/limiter_fixture.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::PrintToStringParamName;
using ::testing::ValuesIn;

class WorkedCase : public LimiterFixture {
 protected:
  /// The figures are for: fixed, log, ring, strict ring, weighted, token bucket. The sliding window
  /// has those of the log.
  static int by_kind(const std::array<int, 6>& figures) {
    return figures.at(static_cast<std::size_t>(kind() == Kind::window ? Kind::log : kind()));
  }
};
INSTANTIATE_TEST_SUITE_P(Every, WorkedCase, ValuesIn(every_limiter_type()),
                         PrintToStringParamName());

TEST_P(WorkedCase, BurstsOnBothSidesOfAWindowsEdge) {
  const auto limiter = make(100, 1s);
  EXPECT_EQ(admitted_at(0ms, *limiter, 1), 1);
  EXPECT_EQ(admitted_at(950ms, *limiter, 100), by_kind({99, 99, 99, 99, 99, 100}));
  EXPECT_EQ(admitted_at(1050ms, *limiter, 100), by_kind({100, 1, 1, 0, 5, 10}));
}

TEST_P(WorkedCase, BurstsLessThanAWindowApart) {
  const auto limiter = make(100, 1s);
  EXPECT_EQ(admitted_at(99ms, *limiter, 100), 100);
  EXPECT_EQ(admitted_at(1000ms, *limiter, 100), by_kind({0, 0, 100, 0, 0, 90}));
}

TEST_P(WorkedCase, SteadyTrafficAtExactlyTheLimit) {
  const auto limiter = make(100, 1s);
  int admitted = 0;
  for (int call = 0; call < 120; ++call) {
    admitted += admitted_at(call * 10ms, *limiter, 1);
  }
  EXPECT_EQ(admitted, by_kind({120, 120, 120, 110, 119, 120}));
  EXPECT_EQ(limiter->used(), by_kind({20, 100, 100, 100, 100, 1}));
}

using LogCase = LimiterFixture;
INSTANTIATE_TEST_SUITE_P(Every, LogCase,
                         ValuesIn(limiter_types_where(is_one_of<Kind::log, Kind::window>)),
                         PrintToStringParamName());

TEST_P(LogCase, RetryFollowsTheOldestEntryAndResetTheNewest) {
  const auto limiter = make(3, 1s);
  for (const Cost remaining : {2, 1, 0}) {
    clock().advance(100ms);
    EXPECT_EQ(limiter->try_acquire(1).remaining, remaining);
  }
  clock().set(400ms);
  const Decision denial = limiter->try_acquire(1);
  EXPECT_FALSE(denial.allowed);
  EXPECT_EQ(denial.retry_after, 700ms);
  EXPECT_EQ(denial.reset_after, 900ms);
  EXPECT_EQ(admitted_at(1100ms, *limiter, 2), 1);
}

using RingCase = LimiterFixture;
INSTANTIATE_TEST_SUITE_P(Every, RingCase, ValuesIn(limiter_types_where(is_one_of<Kind::ring>)),
                         PrintToStringParamName());

TEST_P(RingCase, RetryWaitsForAsManyBucketsAsTheCostNeeds) {
  const auto limiter = make(10, 1s);
  ASSERT_TRUE(limiter->allow_n(2));
  clock().set(300ms);
  ASSERT_TRUE(limiter->allow_n(8));
  clock().set(450ms);
  EXPECT_EQ(limiter->try_acquire(1).retry_after, 550ms);
  EXPECT_EQ(limiter->try_acquire(5).retry_after, 850ms);
}

TEST_P(RingCase, BucketEdgesDoNotDriftWithTheCalls) {
  const auto limiter = make(6, 1s);
  for (int call = 0; call < 100; ++call) {
    ASSERT_EQ(admitted_at(call * 190ms, *limiter, 1), 1) << "call " << call;
  }
}

using WeightedCase = LimiterFixture;
INSTANTIATE_TEST_SUITE_P(Every, WeightedCase,
                         ValuesIn(limiter_types_where(is_one_of<Kind::weighted>)),
                         PrintToStringParamName());

TEST_P(WeightedCase, ThePreviousWindowFadesAsTheCurrentOneRuns) {
  const auto limiter = make(60, 1min);
  ASSERT_TRUE(limiter->allow_n(60));
  clock().set(72s);
  ASSERT_TRUE(limiter->allow_n(12));
  const Decision denial = limiter->try_acquire(1);
  EXPECT_FALSE(denial.allowed);
  EXPECT_EQ(denial.retry_after, 1s);
  EXPECT_EQ(denial.reset_after, 108s);
}

TEST_P(WeightedCase, TheEndOfAFullWindowIsTooEarlyToRetry) {
  const auto limiter = make(10, 1s);
  ASSERT_TRUE(limiter->allow_n(10));
  clock().set(500ms);
  EXPECT_EQ(limiter->try_acquire(1).retry_after, 600ms);
}

using AlignedCase = LimiterFixture;
INSTANTIATE_TEST_SUITE_P(Every, AlignedCase,
                         ValuesIn(limiter_types_where(is_one_of<Kind::fixed, Kind::weighted>)),
                         PrintToStringParamName());

TEST_P(AlignedCase, WindowsEndAtMultiplesOfTheirLength) {
  const auto limiter = make({.limit = 5, .window = 1min, .aligned = true});
  const Duration fading = kind() == Kind::weighted ? 1min : 0min;
  clock().set(10min + 45s);
  EXPECT_EQ(limiter->try_acquire(5).reset_after, 15s + fading);
}

TEST_P(AlignedCase, AnOffsetMovesTheEdgesAlsoBeforeTheEpoch) {
  const Duration fading = kind() == Kind::weighted ? 24h : 0h;
  for (const Duration midnight : {-240h, 0h, 240h}) {
    const auto limiter = make({.limit = 5, .window = 24h, .aligned = true, .offset = 5h});
    clock().set(midnight + 3h);
    EXPECT_EQ(limiter->try_acquire(5).reset_after, 2h + fading);
  }
}

using BucketCase = LimiterFixture;
INSTANTIATE_TEST_SUITE_P(Every, BucketCase, ValuesIn(limiter_types_where(is_one_of<Kind::bucket>)),
                         PrintToStringParamName());

TEST_P(BucketCase, AFractionOfANanosecondIsRoundedUpButNeverAccumulates) {
  const auto limiter = make(3, 1s);
  ASSERT_TRUE(limiter->allow_n(3));
  EXPECT_EQ(limiter->try_acquire(1).retry_after, 333'333'334ns);
  clock().set(1s - 1ns);
  EXPECT_FALSE(limiter->allow_n(3));
  clock().set(1s);
  EXPECT_TRUE(limiter->allow_n(3));
}

TEST_P(BucketCase, RefillsExactlyWhenATokenTakesAFewNanoseconds) {
  const auto limiter = make(300'000'000, 1s);
  ASSERT_TRUE(limiter->allow_n(300'000'000));
  clock().set(500ms);
  EXPECT_EQ(limiter->remaining(), 150'000'000);
}

TEST_P(BucketCase, PollingLosesNoFraction) {
  const auto limiter = make(1, 10s);
  for (Duration time = 0s; time <= 20s; time += 1ms) {
    ASSERT_EQ(admitted_at(time, *limiter, 1), time % 10s == 0s ? 1 : 0) << time.count();
  }
}

TEST_P(BucketCase, TheBurstIsTheCapacityAndTheLimitTheRefill) {
  const auto limiter = make({.limit = 10, .window = 1s, .burst = 25});
  EXPECT_EQ(limiter->peek(1).limit, 25);
  EXPECT_EQ(admitted_at(0s, *limiter, 30), 25);
  EXPECT_EQ(admitted_at(1s, *limiter, 30), 10);
  EXPECT_EQ(limiter->peek(26).reason, Reason::invalid_cost);
}

}  // namespace
}  // namespace sluice::testing
