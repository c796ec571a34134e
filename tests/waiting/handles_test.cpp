// AnyLimiter and ForKey: the two handles that pass calls on to a keyed limiter.

#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <sluice/any_limiter.hpp>
#include <sluice/core/try_acquire_all.hpp>
#include <sluice/keyed/for_key.hpp>

#include "support/printers.hpp"
#include "support/refusal.hpp"
#include "waiting/watched_limiter.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

using LogPair = AllOf<SlidingLog, SlidingLog>;
using KeyedPairLimiter = KeyedLimiter<std::string, LogPair, ManualClock>;

static_assert(PerKeyLimiter<const AnyLimiter, std::string_view> && WaitableLimiter<AnyLimiter>);
static_assert(!std::constructible_from<AnyLimiter, std::shared_ptr<LogLimiter>>);

class Handles : public ::testing::Test {
 protected:
  ManualClock clock;
  std::shared_ptr<KeyedLogLimiter> log = std::make_shared<KeyedLogLimiter>(per_second(10), clock);
  std::shared_ptr<KeyedPairLimiter> pair =
      std::make_shared<KeyedPairLimiter>(LogPair{per_second(2), per_second(100)}, clock);
  const AnyLimiter any{log};
  const AnyLimiter any_pair{pair};
};

TEST_F(Handles, AnyLimiterPassesOnEveryCall) {
  EXPECT_TRUE(any.allow("key"));
  EXPECT_TRUE(any.allow_n("key", 2U));
  EXPECT_EQ(any.try_acquire("key").remaining, 6);
  Permit<> permit = any.try_reserve("key", 5);
  EXPECT_EQ(any.remaining("key"), 1);
  EXPECT_TRUE(permit.settle(1));
  EXPECT_EQ(any.peek("key", 6), log->peek("key", 6));
  EXPECT_EQ(any.peek_each("key"), std::vector{log->peek("key", 0)});
  EXPECT_EQ(any.try_acquire_up_to("key", 7), 5);
  EXPECT_TRUE(any.charge("key", 3));
  EXPECT_EQ(any.used("key"), 13);
  EXPECT_TRUE(any.reset("key"));
  EXPECT_EQ(log->used("key"), 0);
  EXPECT_TRUE(any.block_for("key", 1min));
  EXPECT_EQ(log->peek("key").retry_after, 1min);
  any.reconfigure(Rate{3, 1s});
  EXPECT_EQ(any.rule(), AnyAlgorithm{per_second(3)});
}

TEST_F(Handles, CopiesOfAnAnyLimiterShareTheLimiterAndKeepItAlive) {
  std::vector<AnyLimiter> copies(2, std::make_shared<KeyedLogLimiter>(per_second(1), clock));
  EXPECT_TRUE(copies.back().allow("key"));
  copies.pop_back();
  EXPECT_FALSE(copies.back().allow("key"));
  EXPECT_TRUE(is_refused([] { return AnyLimiter{std::shared_ptr<KeyedLogLimiter>{}}; }, {"null"}));
}

TEST_F(Handles, AnyLimiterTakesARuleInEachOfItsForms) {
  const Rate rate{3, 1s};
  EXPECT_EQ(any.try_acquire("key", 1, rate).remaining, 2);
  EXPECT_EQ(any.try_reserve("key", 1, SlidingLog{rate}).decision().remaining, 1);
  EXPECT_EQ(any.remaining("key", AnyAlgorithm{"sliding_log", rate}), 1);
  EXPECT_FALSE(any.peek("key", 2, rate));
  EXPECT_EQ(any.try_acquire_up_to("key", 3, rate), 1);
  EXPECT_FALSE(any.allow("key", rate));
  EXPECT_EQ(
      any_pair.try_acquire("key", 4, AllOf{per_second(9), AnyAlgorithm{per_second(5)}}).remaining,
      1);
}

TEST_F(Handles, AnyLimiterRefusesARuleThatTheLimiterCannotTake) {
  const Rate rate{3, 1s};
  EXPECT_TRUE(is_refused([&] { return any.allow("key", TokenBucket{rate}); }, {"token_bucket"}));
  EXPECT_TRUE(is_refused([&] { return any.allow("key", pair->rule()); }, {"number of limits"}));
  EXPECT_TRUE(is_refused([&] { return any_pair.allow("key", rate); }, {"bare Rate"}));
  EXPECT_EQ(log->size() + pair->size(), 0U);
  EXPECT_FALSE(any_pair.rule().has_value());
}

TEST_F(Handles, AnyLimiterTakesAListWithOneCostForEachLimit) {
  Permit<Costs<2>> permit = any_pair.try_reserve("key", {1, 90});
  EXPECT_FALSE(any_pair.allow_n("key", {1, 50U}));
  EXPECT_TRUE(permit.settle({1, 40}));
  EXPECT_TRUE(any_pair.try_acquire("key", Costs<2>{1, 50}));
  EXPECT_EQ(any_pair.peek_each("key").at(1).remaining, 10);
  EXPECT_TRUE(is_refused([&] { return any_pair.try_reserve("key", {1, 2, 3}); }, {"each limit"}));
  EXPECT_TRUE(is_refused([&] { return any.charge("key", {1, 2}); }, {"AllOf"}));
}

/// The least that a fake needs.
struct Budget {
  Decision try_acquire(const std::string& /*key*/, Cost cost) {
    const bool fits = cost <= left;
    if (fits) left -= cost;
    return {.allowed = fits, .remaining = left};
  }

  Cost left = 5;
};

TEST(AnyLimiterOfAFake, DerivesWhatItCanAndRefusesTheRest) {
  AnyLimiter fake{std::make_shared<Budget>()};
  EXPECT_TRUE(fake.allow("key"));
  EXPECT_TRUE(Throttle{fake}.acquire("key"));
  EXPECT_FALSE(fake.allow_n("key", 4));
  EXPECT_EQ(fake.try_acquire_up_to("key", 9), 3);
  EXPECT_EQ(fake.try_acquire_up_to("key", 9), 0);
  EXPECT_FALSE(fake.rule().has_value());
  EXPECT_TRUE(is_refused([&] { return fake.allow("key", Rate{1, 1s}); }, {"takes a rule"}));
  EXPECT_TRUE(is_refused([&] { return fake.try_reserve("key"); }, {"no try_reserve"}));
  EXPECT_TRUE(is_refused([&] { return fake.charge("key", 1); }, {"no charge"}));
  EXPECT_TRUE(is_refused([&] { return fake.block_for("key", 1s); }, {"no block_for"}));
  EXPECT_TRUE(is_refused([&] { return fake.remaining("key"); }, {"no peek"}));
  EXPECT_TRUE(is_refused([&] { return fake.used("key"); }, {"no used"}));
  EXPECT_TRUE(is_refused([&] { return fake.reset("key"); }, {"no reset"}));
  EXPECT_TRUE(is_refused([&] { fake.reconfigure(Rate{1, 1s}); }, {"no reconfigure"}));
}

/// An algorithm with no `charge`, `refund` or `adopt`: one call, and never another.
struct Once {
  using State = bool;

  static Cost capacity() { return 1; }
  static Duration window() { return 1h; }
  static Cost used(State is_spent, Duration /*now*/) { return is_spent ? 1 : 0; }
  static Duration wait(State is_spent, Duration /*now*/, Cost /*cost*/) {
    return is_spent ? never : Duration{};
  }
  static bool try_charge(State& is_spent, Duration /*now*/, Cost cost) {
    return cost == 1 && !std::exchange(is_spent, true);
  }
};

TEST(AnyLimiterOfAUsersAlgorithm, RefusesTheCallsThatTheAlgorithmCannotDo) {
  const AnyLimiter once{std::make_shared<KeyedLimiter<std::string, Once>>(Once{})};
  EXPECT_TRUE(once.allow("key"));
  EXPECT_FALSE(once.allow("key"));
  EXPECT_TRUE(is_refused([&] { return once.try_reserve("key"); }, {"no try_reserve"}));
  EXPECT_TRUE(is_refused([&] { return once.charge("key", 1); }, {"no charge"}));
}

TEST_F(Handles, AThrottleSleepsOnTheClockBehindAnAnyLimiter) {
  Throttle throttle{any_pair};
  Permit<Costs<2>> permit = throttle.reserve("key", Costs<2>{1, 90});
  auto answer = std::async(std::launch::async, [&] {
    return throttle.acquire_until("key", Costs<2>{1, 50}, any_pair.clock().now() + 1s);
  });
  clock.wait_for_sleepers(1);
  clock.advance(1s);
  EXPECT_TRUE(answer.get());
  throttle.reconfigure(LogPair{per_second(1), per_second(1)});
  EXPECT_EQ(pair->rule().capacity(), 1);
}

TEST_F(Handles, ForKeyPassesOnEveryCall) {
  const ForKey<std::string, KeyedLogLimiter> key{*log, "key"};
  EXPECT_EQ(key.try_acquire_up_to(12), 10);
  EXPECT_TRUE(key.charge(2));
  EXPECT_EQ(key.used(), 12);
  key.reset();
  EXPECT_TRUE(key.try_reserve());
  EXPECT_TRUE(key.try_acquire());
  EXPECT_EQ(key.remaining(), 8);
  EXPECT_TRUE(key.block_for(1min));
  EXPECT_EQ(key.peek().reason, Reason::blocked);
}

TEST_F(Handles, ForKeyTakesListsOfCosts) {
  const ForKey key{*pair, "key"};
  auto permit = key.try_reserve({1, 90});
  EXPECT_FALSE(key.allow_n({1, 50}));
  EXPECT_FALSE(key.peek({1, 50}));
  EXPECT_TRUE(permit.settle({1, 40}));
  EXPECT_TRUE(key.try_acquire({1, 50}));
  EXPECT_TRUE(key.charge({0, 4}));
  EXPECT_EQ(key.peek_each()[1].remaining, 6);
}

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wbraced-scalar-init"
#endif
TEST_F(Handles, ForKeyTakesOneCostInBracesAsThatOfEveryLimit) {
  const ForKey key{*pair, "key"};
  EXPECT_FALSE(key.peek({3}));
  EXPECT_TRUE(key.try_acquire({1}));
  const Permit<> permit = key.try_reserve({1});
  EXPECT_EQ(key.peek_each()[1].remaining, 98);
}
#ifdef __clang__
#pragma clang diagnostic pop
#endif

TEST_F(Handles, ForKeyPassesOnTheCallersOwnTime) {
  const ForKey key{*log, "key", per_second(2)};
  EXPECT_TRUE(key.allow_n_at(2, clock.now()));
  EXPECT_FALSE(key.allow_at(clock.now()));
  EXPECT_TRUE(key.allow_at(clock.now() + 1s));
}

TEST_F(Handles, AnyLimiterCallsBackAtOnceForALimiterInMemory) {
  Decision decision;
  any.try_acquire_async("key", 2, Rate{6, 1s}, [&](Decision answer) { decision = answer; });
  EXPECT_EQ(decision.remaining, 4);
  Permit<Costs<2>> permit;
  any_pair.try_reserve_async("key", Costs<2>{1, 90},
                             [&](Permit<Costs<2>> answer) { permit = std::move(answer); });
  EXPECT_TRUE(permit.settle({1, 40}));
  EXPECT_EQ(any_pair.peek_each("key").at(1).remaining, 60);
}

TEST_F(Handles, ForKeyBringsItsRuleToEveryCall) {
  const ForKey key{any, "key", Rate{6, 1s}};
  EXPECT_TRUE(key.allow());
  EXPECT_FALSE(key.allow_n(6));
  EXPECT_EQ(key.try_acquire().remaining, 4);
  EXPECT_EQ(key.try_reserve().decision().remaining, 3);
  EXPECT_FALSE(key.peek(4));
  EXPECT_EQ(key.peek_each().at(0).limit, 6);
  EXPECT_EQ(key.remaining(), 3);
  EXPECT_EQ(key.used(), 3);
  EXPECT_EQ(key.try_acquire_up_to(9), 3);
  EXPECT_EQ(try_acquire_all(1, ForKey{*log, "other", per_second(1)}, key).limit_index, 1);
  EXPECT_EQ(log->used("other"), 0);
}

/// No more than `PerKeyLimiter` asks for.
struct EvenKeysOnly {
  static bool allow(int key) { return key % 2 == 0; }
  static bool allow_n(int key, Cost /*cost*/) { return allow(key); }
  static Decision peek(int key, Cost /*cost*/) { return {.allowed = allow(key)}; }
  static Decision try_acquire(int key, Cost cost) { return peek(key, cost); }
};

TEST(ForKeyOfAUsersLimiter, NeedsOnlyTheFourCalls) {
  EvenKeysOnly limiter;
  EXPECT_TRUE(ForKey(limiter, 2).allow());
  EXPECT_FALSE(try_acquire_all(1, ForKey{limiter, 3}));
}

}  // namespace
}  // namespace sluice::testing
