#include <sluice/concurrency/concurrency_limiter.hpp>

#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/clock/manual_clock.hpp>
#include <sluice/keyed/for_key.hpp>
#include <sluice/keyed_limiter.hpp>
#include <sluice/rate_limiter.hpp>

#include "support/printers.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;
using Hosts = KeyedConcurrencyLimiter<std::string>;

// A slot that is tested and not kept would be free again before the work that it guards.
static_assert(!std::is_constructible_v<bool, Slot>);
static_assert(std::is_constructible_v<bool, const Slot&>);

TEST(Slots, AreTakenUpToTheLimitAndADenialSaysWhy) {
  ConcurrencyLimiter uploads{5};
  const Slot three = uploads.try_enter(3);
  EXPECT_EQ(three.decision(),
            (Decision{.allowed = true, .reason = Reason::admitted, .limit = 5, .remaining = 2}));
  EXPECT_EQ(three.units(), 3);
  EXPECT_EQ(uploads.try_enter(3).decision(),
            (Decision{.limit = 5, .remaining = 2, .retry_after = 1s}));
  for (const Cost never_fits : {Cost{6}, Cost{-1}, Cost{INT64_MAX}, Cost{INT64_MIN}}) {
    EXPECT_EQ(
        uploads.try_enter(never_fits).decision(),
        (Decision{
            .reason = Reason::invalid_cost, .limit = 5, .remaining = 2, .retry_after = never}));
  }
  EXPECT_TRUE(uploads.try_enter(0));
  EXPECT_TRUE(uploads.peek(2));
  EXPECT_EQ(uploads.in_flight(), 3);
}

TEST(Slots, AreFreedOnceByADropAMoveAnExceptionOrAnotherThread) {
  ConcurrencyLimiter uploads{10};
  Slot first = uploads.try_enter(1);
  Slot second = uploads.try_enter(2);
  first = std::move(second);
  EXPECT_EQ(uploads.in_flight(), 2);
  const auto fail = [&] {
    const Slot slot = uploads.try_enter(4);
    throw std::runtime_error{"failed"};
  };
  EXPECT_THROW(fail(), std::runtime_error);
  EXPECT_EQ(uploads.in_flight(), 2);
  std::jthread{[slot = uploads.try_enter(3)]() mutable { slot = {}; }}.join();
  first.release();
  first.release();
  EXPECT_EQ(first.units(), 0);
  EXPECT_EQ(uploads.in_flight(), 0);
}

TEST(Slots, ALowerLimitEndsNobodysCall) {
  ConcurrencyLimiter uploads{3};
  Slot two = uploads.try_enter(2);
  Slot one = uploads.try_enter();
  uploads.reconfigure(2);
  EXPECT_EQ(uploads.in_flight(), 3);
  EXPECT_EQ(uploads.peek().remaining, 0);
  one.release();
  EXPECT_FALSE(uploads.try_enter().decision());
  two.release();
  EXPECT_TRUE(uploads.try_enter(2));
}

TEST(Slots, ABadLimitIsRefused) {
  EXPECT_TRUE(is_refused([] { return ConcurrencyLimiter{0}.limit(); }, {"the limit is 0"}));
  EXPECT_TRUE(is_refused([] { return Hosts{1, {.max_keys = 0}}.limit(); }, {"max_keys is 0"}));
  Hosts hosts{2};
  EXPECT_TRUE(is_refused([&] { hosts.reconfigure(-1); }, {"the limit is -1"}));
  EXPECT_EQ(hosts.limit(), 2);
}

TEST(Slots, MayOutliveTheirLimiterWhoseStateGoesWithTheLast) {
  // The state owns the clock, so the clock's life shows the state's.
  const auto token = std::make_shared<int>();
  const auto clock = [&] { return [token] { return std::chrono::steady_clock::now(); }; };
  std::vector<Slot> slots;
  {
    ConcurrencyLimiter uploads{2, {}, clock()};
    Hosts hosts{2, {}, clock()};
    const Hosts idle{2, {}, clock()};
    slots.push_back(uploads.try_enter());
    slots.push_back(hosts.try_enter("a"));
    slots.push_back(uploads.try_enter());
    slots.push_back(hosts.try_enter("b"));
  }
  slots.resize(2);
  EXPECT_EQ(token.use_count(), 3);
  slots.clear();
  EXPECT_EQ(token.use_count(), 1);
}

TEST(Slots, ASlotAndAQuotaAreTakenTogetherOrNotAtAll) {
  const ManualClock clock;
  KeyedLimiter<std::string, RingWindow, ManualClock> rate{Rate{3, 1s}, clock};
  Hosts hosts{1};
  {
    const Slot slot = hosts.try_enter_with("a", ForKey{rate, "a"}, 2);
    EXPECT_TRUE(slot);
    EXPECT_EQ(slot.decision().window, 1s);
    EXPECT_EQ(hosts.try_enter_with("a", ForKey{rate, "a"}).decision().window, 0s);
    EXPECT_EQ(rate.used("a"), 2);
  }
  const Slot denied = hosts.try_enter_with("a", ForKey{rate, "a"}, 2);
  EXPECT_FALSE(denied);
  EXPECT_EQ(denied.decision().retry_after, rate.peek("a", 2).retry_after);
  EXPECT_EQ(hosts.size(), 0U);
}

TEST(Slots, ARateThatThrowsLeavesNoSlotTaken) {
  auto broken = []() -> ManualClock::time_point { throw std::runtime_error{"no time"}; };
  KeyedLimiter<int, RingWindow, decltype(broken)> rate{Rate{3, 1s}, broken};
  ConcurrencyLimiter uploads{1};
  EXPECT_THROW(static_cast<void>(uploads.try_enter_with(ForKey{rate, 1})), std::runtime_error);
  EXPECT_EQ(uploads.in_flight(), 0);
}

struct OneHashForAll {
  std::size_t operator()(int /*key*/) const noexcept { return 7; }
};

/// Takes and drops slots at random, beside a map that counts them.
template <class Hash>
void walk_beside_a_map(std::size_t max_keys, unsigned seed) {
  std::mt19937 random{seed};
  Cost limit = 4;
  KeyedConcurrencyLimiter<int, Hash> limiter{limit, {.max_keys = max_keys}};
  std::map<int, Cost> model;
  std::vector<std::pair<int, Slot>> held;
  for (int step = 0; step < 3000; ++step) {
    if (random() % 100 == 0) limiter.reconfigure(limit = 1 + static_cast<Cost>(random() % 5));
    if (!held.empty() && random() % 5 < 2) {
      std::swap(held[random() % held.size()], held.back());
      const int key = held.back().first;
      if ((model[key] -= held.back().second.units()) == 0) model.erase(key);
      held.pop_back();
      continue;
    }
    const int key = static_cast<int>(random() % (2 * max_keys + 1));
    const Cost units = 1 + static_cast<Cost>(random() % 3);
    const Cost before = model.contains(key) ? model[key] : 0;
    Reason expected =
        before == 0 && model.size() == max_keys ? Reason::table_full : Reason::admitted;
    if (before + units > limit)
      expected = units > limit ? Reason::invalid_cost : Reason::over_limit;
    ASSERT_EQ(limiter.in_flight(key), before);
    ASSERT_EQ(limiter.peek(key, units).reason, expected);
    Slot slot = limiter.try_enter(key, units);
    ASSERT_EQ(slot.decision().reason, expected) << "seed " << seed << ", step " << step;
    if (slot) model[key] += units;
    if (slot) held.emplace_back(key, std::move(slot));
    ASSERT_EQ(limiter.size(), model.size());
  }
  held.clear();
  EXPECT_EQ(limiter.size(), 0U);
}

TEST(Slots, OfKeysAgreeWithAMapAndStayWithinMaxKeys) {
  for (const unsigned max_keys : {1U, 5U, 33U, 100U}) {
    walk_beside_a_map<SeededHash>(max_keys, max_keys);
    walk_beside_a_map<OneHashForAll>(max_keys, max_keys + 1);
  }
}

}  // namespace
}  // namespace sluice::testing
