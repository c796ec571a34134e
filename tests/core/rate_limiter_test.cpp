#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <string_view>
#include <type_traits>

#include <sluice/sluice.hpp>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

static_assert(std::is_same_v<decltype(RateLimiter{Rate{100, 1s}}),
                             RateLimiter<SlidingWindow, SteadyClock, Mutex>>);
static_assert(!std::is_copy_constructible_v<RateLimiter<>>);
static_assert(!std::is_move_constructible_v<RateLimiter<>>);

struct OnlyAllows {
  bool allow();
  bool allow_n(Cost cost);
};

struct AllowsByKey {
  bool allow(std::string_view key);
  bool allow_n(std::string_view key, Cost cost);
  Decision try_acquire(std::string_view key, Cost cost = 1);
  Decision peek(std::string_view key, Cost cost = 1);
};

static_assert(Limiter<RateLimiter<>> && DecidingLimiter<RateLimiter<>>);
static_assert(Limiter<OnlyAllows> && !DecidingLimiter<OnlyAllows>);
static_assert(PerKeyLimiter<AllowsByKey, std::string_view> && !Limiter<AllowsByKey>);
static_assert(!PerKeyLimiter<RateLimiter<>, std::string_view>);

template <class Number>
concept Allows = requires(RateLimiter<>& limiter) {
  limiter.allow_n(Number{});
};
template <class Number>
concept Acquires = requires(RateLimiter<>& limiter) {
  limiter.try_acquire(Number{});
};
template <class Number>
concept Peeks = requires(RateLimiter<>& limiter) {
  limiter.peek(Number{});
};
template <class Number>
constexpr int calls_that_take = int{Allows<Number>} + int{Acquires<Number>} + int{Peeks<Number>};

static_assert(calls_that_take<std::uint8_t> == 3 && calls_that_take<std::size_t> == 3);
static_assert(calls_that_take<float> == 0 && calls_that_take<double> == 0);

template <class Amount, class N>
concept SettlesWith = requires(Permit<Amount>& permit, N cost) {
  permit.settle(cost);
};
static_assert(SettlesWith<Cost, int> && !SettlesWith<Cost, double>);
static_assert(SettlesWith<Costs<2>, Costs<2>> && !SettlesWith<Costs<2>, int>);

static_assert(!std::is_constructible_v<Rate, int, int> && !std::is_convertible_v<int, AnyDuration>);
static_assert(std::is_same_v<CostOf<AllOf<SlidingLog, TokenBucket>>, Costs<2>>);
static_assert(std::is_same_v<PermitFor<unsigned>, Permit<>>);
static_assert(WaitableLimiter<RateLimiter<>> && !WaitableLimiter<LeasedLimiter<>>);

template <class L>
constexpr bool calls_never_throw = requires(L& limiter) {
  requires noexcept(limiter.allow());
  requires noexcept(limiter.allow_n(2));
  requires noexcept(limiter.try_acquire(2));
  requires noexcept(limiter.peek(2));
  requires noexcept(limiter.remaining());
  requires noexcept(limiter.used());
  requires noexcept(limiter.reset());
};
static_assert(calls_never_throw<RateLimiter<FixedWindow, SteadyClock, Atomic>>);
static_assert(calls_never_throw<RateLimiter<FixedWindow, FastClock, Atomic>>);
static_assert(calls_never_throw<RateLimiter<TokenBucket, SteadyClock, Atomic>>);
static_assert(calls_never_throw<RateLimiter<TokenBucket, CoarseClock, Atomic>>);
static_assert(!calls_never_throw<RateLimiter<TokenBucket, SteadyClock, Mutex>>);

TEST(RateLimiter, ACallThatIsNotOverloadedHasAnAddress) {
  RateLimiter<> limiter{Rate{2, 24h}};
  const auto allow = &RateLimiter<>::allow;
  const auto remaining = &RateLimiter<>::remaining;
  EXPECT_TRUE((limiter.*allow)());
  EXPECT_EQ((limiter.*remaining)(), 1);
}

constinit RateLimiter<FixedWindow, SteadyClock, Atomic> static_window{FixedWindow{Rate{2, 24h}}};
constinit RateLimiter<TokenBucket, SteadyClock, Atomic> static_bucket{TokenBucket{Rate{2, 24h}}};

static_assert(std::is_trivially_destructible_v<decltype(static_window)>);
static_assert(std::is_trivially_destructible_v<decltype(static_bucket)>);

template <Limiter AnyLimiter>
bool admits_two_and_no_more(AnyLimiter& limiter) {
  return limiter.allow() && limiter.allow() && !limiter.allow();
}

TEST(RateLimiter, AConstantInitializedOneLimits) {
  EXPECT_TRUE(admits_two_and_no_more(static_window));
  EXPECT_TRUE(admits_two_and_no_more(static_bucket));
  static_window.reset();
  static_bucket.reset();
}

TEST(RateLimiter, ABareRateIsAllThatItNeeds) {
  RateLimiter limiter{Rate{2, 24h}};
  EXPECT_TRUE(admits_two_and_no_more(limiter));
  EXPECT_EQ(limiter.rule().rate(), Rate(2, 24h));
}

TEST(RateLimiter, ARingHasTwentyBucketsAndIsNotStrictByDefault) {
  ManualClock clock;
  RateLimiter<RingWindow, ManualClock> limiter{Rate{1, 1s}, clock};
  clock.set(70ms);
  EXPECT_EQ(limiter.try_acquire().reset_after, 980ms);
}

TEST(RateLimiter, AnUnsignedCostNeverWrapsIntoAValidOne) {
  RateLimiter limiter{Rate{300, 24h}};
  for (const std::uint64_t cost : {std::numeric_limits<std::uint64_t>::max(),
                                   std::uint64_t{1} << 63, (std::uint64_t{1} << 32) + 1}) {
    EXPECT_FALSE(limiter.allow_n(cost));
    EXPECT_EQ(limiter.try_acquire(cost).reason, Reason::invalid_cost);
  }
  EXPECT_TRUE(limiter.allow_n(std::uint8_t{200}));
  EXPECT_EQ(limiter.remaining(), 100);
}

TEST(Decision, TellsWhetherItAllowedAndWhetherARetryCanHelp) {
  RateLimiter limiter{Rate{1, 24h}};
  EXPECT_TRUE(static_cast<bool>(limiter.try_acquire()));
  const Decision over_limit = limiter.peek();
  EXPECT_FALSE(static_cast<bool>(over_limit));
  EXPECT_TRUE(over_limit.can_retry());
  EXPECT_FALSE(limiter.peek(2).can_retry());
}

TEST(Decision, EveryReasonPrintsAsItsName) {
  EXPECT_EQ(to_string(Reason::admitted), "admitted");
  EXPECT_EQ(to_string(Reason::over_limit), "over_limit");
  EXPECT_EQ(to_string(Reason::invalid_cost), "invalid_cost");
  EXPECT_EQ(to_string(Reason::blocked), "blocked");
  EXPECT_EQ(to_string(Reason::table_full), "table_full");
  EXPECT_EQ(to_string(Reason::store_unavailable), "store_unavailable");
  EXPECT_EQ(to_string(Reason::timed_out), "timed_out");
  EXPECT_EQ(to_string(Reason::cancelled), "cancelled");
  EXPECT_EQ(to_string(Reason::queue_full), "queue_full");
}

template <class Clock>
bool limits_on(Clock clock) {
  RateLimiter<FixedWindow, Clock> limiter{FixedWindow{Rate{2, 24h}}, clock};
  return admits_two_and_no_more(limiter);
}

TEST(Clocks, OursAndTheStandardOnesDriveALimiter) {
  EXPECT_TRUE(limits_on(SteadyClock{}));
  EXPECT_TRUE(limits_on(SystemClock{}));
  EXPECT_TRUE(limits_on(std::chrono::steady_clock{}));
  EXPECT_TRUE(limits_on(std::chrono::system_clock{}));
}

TEST(Clocks, SteadyClockReadsTheStandardOne) {
  const auto before = std::chrono::steady_clock::now().time_since_epoch();
  const auto reading = SteadyClock{}.now().time_since_epoch();
  EXPECT_LE(before, reading);
  EXPECT_LE(reading, std::chrono::steady_clock::now().time_since_epoch());
}

TEST(Clocks, SystemClockAlignsWindowsToUnixTime) {
  constexpr Duration window = 3653 * 24h;
  RateLimiter limiter{FixedWindow{Rate{1, window}, {.alignment = Alignment::clock}}, SystemClock{}};
  const Duration before = std::chrono::system_clock::now().time_since_epoch();
  const Duration left = limiter.try_acquire().reset_after;
  const Duration after = std::chrono::system_clock::now().time_since_epoch();
  EXPECT_LE(left, window - before % window);
  EXPECT_GE(left, window - after % window);
}

TEST(Clocks, ACallableIsAClockAndItsReadingsSaturate) {
  std::chrono::sys_time<std::chrono::hours> now{5h};
  RateLimiter limiter{FixedWindow{Rate{2, 2h}}, [&now] { return now; }};
  EXPECT_TRUE(admits_two_and_no_more(limiter));
  now += 1h;
  EXPECT_EQ(limiter.peek().retry_after, 1h);
  now = decltype(now)::max();
  EXPECT_TRUE(admits_two_and_no_more(limiter));
}

TEST(Clocks, AReferenceToAUsersClockIsFollowed) {
  struct GameClock {
    std::chrono::milliseconds elapsed{};
    [[nodiscard]] auto now() const { return std::chrono::steady_clock::time_point{elapsed}; }
  } clock;
  RateLimiter limiter{FixedWindow{Rate{2, 1s}}, std::ref(clock)};
  EXPECT_TRUE(admits_two_and_no_more(limiter));
  clock.elapsed = 1s;
  EXPECT_TRUE(admits_two_and_no_more(limiter));
  EXPECT_EQ(&limiter.clock().get(), &clock);
}

struct CountingLock {
  static inline int locked = 0;
  static inline int unlocked = 0;
  static void lock() { ++locked; }
  static void unlock() { ++unlocked; }
};

TEST(RateLimiter, EachCallTakesAndReleasesAUsersLockOnce) {
  CountingLock::locked = CountingLock::unlocked = 0;
  RateLimiter<FixedWindow, SteadyClock, CountingLock> limiter{Rate{1, 24h}};
  EXPECT_TRUE(limiter.allow());
  EXPECT_FALSE(limiter.try_acquire().allowed);
  EXPECT_EQ(limiter.used(), 1);
  limiter.reset();
  EXPECT_EQ(CountingLock::locked, 4);
  EXPECT_EQ(CountingLock::unlocked, 4);
}

}  // namespace
}  // namespace sluice::testing
