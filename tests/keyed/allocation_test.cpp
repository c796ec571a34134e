#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <new>
#include <optional>
#include <string>

#include <sluice/sluice.hpp>

#include "support/printers.hpp"
#include "support/watched_heap.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// Its keys, its states and its calls' own rules all need memory.
using HungryLimiter = KeyedLimiter<std::string, SlidingLog, ManualClock>;

/// Makes the first allocation of `call` fail, then the second, and so on until it gets through.
/// Returns how many failed.
std::size_t fail_each_allocation(const std::function<void()>& call,
                                 const std::function<void()>& after_failure) {
  for (std::size_t failures = 0;; ++failures) {
    fail_allocation(allocation_count() + failures + 1);
    try {
      call();
      fail_allocation(0);
      return failures;
    } catch (const std::bad_alloc&) {
      after_failure();
    }
  }
}

std::map<std::string, Cost> usage_by_name(const HungryLimiter& limiter) {
  std::map<std::string, Cost> usage;
  limiter.for_each([&](const std::string& key, Cost used) { usage[key] += used; });
  return usage;
}

std::string long_name(int number) {
  return "a name that needs memory of its own, " + std::to_string(number);
}

TEST(AllocationFailure, InTheConstructorLeavesNothingBehind) {
  std::optional<HungryLimiter> limiter;
  const auto construct = [&] { limiter.emplace(Rate{1, 1s}, HungryLimiter::Options{10}); };
  EXPECT_GT(fail_each_allocation(construct, [&] { EXPECT_FALSE(limiter); }), 0U);
  EXPECT_TRUE(limiter->allow("key"));
}

TEST(AllocationFailure, InAnyCallChargesNothingAndLosesNeitherUsageNorAPlace) {
  constexpr int max_keys = 40;
  const SlidingLog usual{Rate{6, 1s}};
  const SlidingLog longer{Rate{9, 2s}};
  ManualClock clock;
  HungryLimiter failing{usual, {.max_keys = max_keys, .when_full = WhenFull::deny}, clock};
  HungryLimiter spared{usual, {.max_keys = max_keys, .when_full = WhenFull::deny}, clock};
  const auto expect_same_usage = [&] { EXPECT_EQ(usage_by_name(failing), usage_by_name(spared)); };

  std::size_t failures = 0;
  for (int step = 0; step < 600 && !HasFailure(); ++step) {
    const std::string key = long_name(step % 2 == 0 ? step % 14 : step % 131);
    const SlidingLog& rule = step % 5 == 0 ? longer : usual;
    Decision decision;
    failures +=
        fail_each_allocation([&] { decision = failing.peek(key, 1, rule); }, expect_same_usage);
    EXPECT_EQ(decision, spared.peek(key, 1, rule)) << step;
    failures += fail_each_allocation([&] { decision = failing.try_acquire(key, 1, rule); },
                                     expect_same_usage);
    EXPECT_EQ(decision, spared.try_acquire(key, 1, rule)) << step;
    if (step % 100 == 99) {
      failures += fail_each_allocation([&] { failing.shrink_to_fit(); }, expect_same_usage);
      fail_each_allocation([&] { usage_by_name(failing); }, [] {});
      EXPECT_EQ(failing.size(), usage_by_name(spared).size());
    }
    clock.advance(step % 200 == 199 ? 1500ms : 7ms);
  }
  EXPECT_GT(failures, 300U);
}

TEST(AllocationFailure, OnASharedCountOrOnGettingAPlaceChargesNothing) {
  ManualClock clock;
  KeyedLimiter<std::string, SlidingWindow, ManualClock> limiter{
      Rate{20, 1min}, {.max_keys = 1}, clock};
  ASSERT_TRUE(limiter.block_for("first", 10s));
  const std::string key = long_name(1);
  std::size_t failures = 0;
  for (Cost used = 0; used < 20; ++used) {
    failures += fail_each_allocation([&] { EXPECT_TRUE(limiter.allow(key)); },
                                     [&] { EXPECT_EQ(limiter.used(key), used); });
    clock.advance(1s);
  }
  EXPECT_FALSE(limiter.allow(key));
  EXPECT_GT(failures, 5U);
}

TEST(AllocationFailure, AtAnyOnePointLeavesEveryPlaceUsable) {
  constexpr int max_keys = 20;
  bool has_failed = true;
  for (std::size_t failing = 1; has_failed; ++failing) {
    ManualClock clock;
    HungryLimiter limiter{Rate{3, 1s}, {.max_keys = max_keys, .when_full = WhenFull::deny}, clock};

    fail_allocation(allocation_count() + failing);
    has_failed = false;
    try {
      for (int key = 0; key < 2 * max_keys; ++key) {
        static_cast<void>(limiter.allow(std::to_string(key), Rate{1 + key % 3, 1s}));
      }
      limiter.shrink_to_fit();
    } catch (const std::bad_alloc&) {
      has_failed = true;
    }
    fail_allocation(0);

    ASSERT_EQ(limiter.size(), usage_by_name(limiter).size()) << failing;
    clock.advance(1s);
    for (int key = 0; key <= max_keys; ++key) {
      ASSERT_EQ(limiter.allow(long_name(key)), key < max_keys) << failing;
    }
  }
}

TEST(AllocationFailure, ThatLastsEndsForNewKeysOnceOldOnesHaveExpired) {
  ManualClock clock;
  KeyedLimiter<int, FixedWindow, ManualClock> limiter{Rate{1, 1s}, clock};
  int key = 0;
  const auto admit_new_keys = [&](int count) {
    int admitted = 0;
    for (const int end = key + count; key < end; ++key) {
      try {
        admitted += limiter.allow(key) ? 1 : 0;
      } catch (const std::bad_alloc&) {
      }
    }
    return admitted;
  };
  admit_new_keys(5000);
  fail_allocations_from(1);
  admit_new_keys(10'000);  // until every shard would have to grow
  const int while_live = admit_new_keys(1000);
  clock.advance(1s);
  const int once_expired = admit_new_keys(1000);
  fail_allocations_from(0);
  EXPECT_EQ(while_live, 0);
  EXPECT_EQ(once_expired, 1000);
}

TEST(AllocationFailure, InReconfigureLeavesEveryKeyItsUsage) {
  ManualClock clock;
  KeyedLimiter<int, TokenBucket, ManualClock> limiter{Rate{10, 1s}, clock};
  for (int key = 0; key < 100; ++key) {
    ASSERT_TRUE(limiter.allow_n(key, 8));
  }
  fail_allocations_from(1);
  limiter.reconfigure(Rate{5, 1h});
  fail_allocations_from(0);
  clock.advance(1s);
  for (int key = 0; key < 100; ++key) {
    ASSERT_EQ(limiter.used(key), 8) << key;
  }
}

TEST(AllocationFailure, InReconfigureLeavesAllShardsUnderOneRule) {
  const FixedWindow old{Rate{5, 1s}};
  KeyedLimiter<int, FixedWindow, ManualClock> limiter{old};
  for (int key = 0; key < 200; ++key) {
    ASSERT_TRUE(limiter.allow(key, old));
  }
  const auto expect_one_rule = [&] {
    for (int key = 200; key < 400; ++key) {
      ASSERT_EQ(limiter.remaining(key), 5);
    }
  };
  EXPECT_GT(fail_each_allocation([&] { limiter.reconfigure(Rate{9, 1s}); }, expect_one_rule), 5U);
  EXPECT_EQ(limiter.remaining(200), 9);
}

TEST(AKnownKey, OfTheDefaultLimiterIsChargedInEveryBucketWithoutAllocating) {
  ManualClock clock;
  KeyedLimiter<std::string, RingWindow, ManualClock> limiter{
      Rate{255, 1min}, {.keep_idle = 1h}, clock};
  const std::size_t when_new = limiter.state_bytes();
  constexpr const char* longest_prefix = "2001:db8a:1234:5678::/64";
  ASSERT_TRUE(limiter.allow(longest_prefix));
  EXPECT_LE(limiter.state_bytes() - when_new, 6U * 64);  // a few slots, and nothing else
  const std::size_t before = allocation_count();
  for (int bucket = 0; bucket < 100; ++bucket) {
    clock.advance(3s);
    const Cost cost = bucket == 19 ? 27 : 12;
    ASSERT_TRUE(limiter.allow_n(longest_prefix, cost)) << bucket;
  }
  EXPECT_EQ(limiter.used(longest_prefix), 240);
  EXPECT_EQ(allocation_count(), before);
}

TEST(LongLog, IsNotCopiedByALookUnderAnotherRule) {
  constexpr Cost entries = 20'000;
  ManualClock clock;
  HungryLimiter limiter{Rate{entries, 1h}, clock};
  for (Cost entry = 0; entry < entries; ++entry) {
    ASSERT_TRUE(limiter.allow("key"));
    clock.advance(1ms);
  }
  const SlidingLog half{Rate{entries / 2, 30s}};
  fail_allocations_from(1024);
  const Decision preview = limiter.peek("key", 3, half);
  const Decision invalid = limiter.try_acquire("key", entries, half);
  fail_allocations_from(0);
  EXPECT_EQ(preview.retry_after, 20s + 2ms);
  EXPECT_EQ(invalid.reason, Reason::invalid_cost);
  EXPECT_EQ(limiter.try_acquire("key", 3, half), preview);
}

}  // namespace
}  // namespace sluice::testing
