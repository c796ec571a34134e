#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>

#include <sluice/sluice.hpp>

#include "support/limiter_fixture.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

constexpr Rate ten_a_second{10, 1s};

TEST(Construction, AnAlgorithmShowsItsRule) {
  EXPECT_EQ(SlidingLog{ten_a_second}.rate(), ten_a_second);
  EXPECT_EQ(RingWindow{ten_a_second}.window(), 1s);
  EXPECT_EQ(TokenBucket{ten_a_second}.capacity(), 10);
  EXPECT_EQ(TokenBucket(ten_a_second, {.burst = 3}).capacity(), 3);
  EXPECT_EQ(TokenBucket{ten_a_second}.options().burst, 10);
}

TEST(Construction, ARingHasOneToAThousandBuckets) {
  for (const int buckets : {-3, 0, 1001}) {
    EXPECT_TRUE(is_refused([buckets] { return RingWindow(ten_a_second, {.buckets = buckets}); },
                           {"buckets", std::to_string(buckets), "1000"}));
  }
}

TEST(Construction, ABurstHasTheRangeOfALimit) {
  for (const Cost burst : {Cost{-3}, Cost{0}, Rate::max_limit + 1}) {
    const Rate fastest{Rate::max_limit, 1us};
    EXPECT_TRUE(is_refused([&] { return TokenBucket(fastest, {.burst = burst}); },
                           {"burst", std::to_string(burst), "999999999999999"}));
  }
}

TEST(Construction, ABurstMustRefillWithinTheLongestWindow) {
  constexpr Rate daily{1, 24h};
  EXPECT_EQ(TokenBucket(daily, {.burst = 3653}).capacity(), 3653);
  EXPECT_TRUE(is_refused([&] { return TokenBucket(daily, {.burst = 3654}); }, {"3654", "3653"}));
  EXPECT_TRUE(
      is_refused([&] { return TokenBucket(daily, {.burst = Rate::max_limit}); }, {"burst"}));
}

TEST(Construction, AnOffsetNeedsAlignmentToTheClock) {
  EXPECT_TRUE(is_refused([] { return FixedWindow(ten_a_second, {.offset = 1ms}); }, {"offset"}));
  EXPECT_TRUE(is_refused([] { return WeightedWindow(ten_a_second, {.offset = 1ms}); }, {"offset"}));
}

TEST(Construction, AlignmentToAMonotonicClockIsRefusedWithAPointerToSystemClock) {
  const FixedWindow fixed{ten_a_second, {.alignment = Alignment::clock}};
  const WeightedWindow weighted{ten_a_second, {.alignment = Alignment::clock}};
  EXPECT_TRUE(is_refused([&] { return RateLimiter{fixed}; }, {"SystemClock"}));
  EXPECT_TRUE(is_refused([&] { return RateLimiter{weighted}; }, {"SystemClock"}));
  EXPECT_TRUE(is_refused([&] { return RateLimiter{AnyAlgorithm{fixed}}; }, {"SystemClock"}));
}

static_assert(Atomic::max_limit<SlidingLog> == 1 << 20);
static_assert(Atomic::max_limit<RingWindow> == 2'147'483'647);
static_assert(Atomic::max_limit<WeightedWindow> == 2'147'483'647);
static_assert(Atomic::max_limit<FixedWindow> == Rate::max_limit);
static_assert(Atomic::max_limit<TokenBucket> == Rate::max_limit);

bool has_a_tighter_bound(const LimiterType& type) {
  return largest_limit(type) < Rate::max_limit;
}

using AtomicBound = LimiterFixture;
INSTANTIATE_TEST_SUITE_P(Every, AtomicBound,
                         ::testing::ValuesIn(limiter_types_where(has_a_tighter_bound)),
                         ::testing::PrintToStringParamName());

TEST_P(AtomicBound, OneMoreIsRefusedWithTheValueAndTheBound) {
  const Cost bound = largest_limit(GetParam());
  EXPECT_TRUE(is_refused([&] { return make(bound + 1, 1s); },
                         {"Atomic", std::to_string(bound + 1), std::to_string(bound)}));
}

TEST(AnyAlgorithm, ListsItsNamesInOrderAndAnswersToEach) {
  const auto kinds = every_kind();
  ASSERT_EQ(AnyAlgorithm::names.size(), kinds.size());
  for (std::size_t index = 0; index < kinds.size(); ++index) {
    const std::string_view name = name_of(kinds[index]);
    EXPECT_EQ(AnyAlgorithm::names[index], name);
    EXPECT_EQ(AnyAlgorithm(name, ten_a_second).name(), name);
  }
}

TEST(AnyAlgorithm, RefusesAnUnknownNameAndListsTheKnownOnes) {
  EXPECT_TRUE(is_refused([] { return AnyAlgorithm("leaky", ten_a_second); },
                         {"leaky", "fixed_window", "ring_window_strict", "token_bucket"}));
}

TEST(AnyAlgorithm, DoesNotKeepTheTextOfItsName) {
  std::string name = "sliding_log";
  const AnyAlgorithm algorithm{name, ten_a_second};
  name.assign(name.size(), 'x');
  EXPECT_EQ(algorithm.name(), "sliding_log");
}

TEST(AnyAlgorithm, HoldsAnAlgorithmThatItIsGiven) {
  EXPECT_EQ(AnyAlgorithm{RingWindow(ten_a_second, {.strict = true})}.name(), "ring_window_strict");
  const AnyAlgorithm algorithm{TokenBucket{ten_a_second, {.burst = 4}}};
  EXPECT_EQ(algorithm.rate(), ten_a_second);
  EXPECT_EQ(algorithm.capacity(), 4);
  EXPECT_TRUE(algorithm.visit(
      [](const auto& held) { return std::is_same_v<decltype(held), const TokenBucket&>; }));
}

}  // namespace
}  // namespace sluice::testing
