#include <sluice/concurrency/concurrency_limiter.hpp>

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <random>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "support/race.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

constexpr int crowd = 256;

/// One of the four ways to ask for a slot. The plain wait hangs if a wake is ever lost.
template <class L, class... Key>
Slot enter_somehow(std::mt19937& random, const std::stop_token& stop, L& limiter, Key... key) {
  const Cost units = 1 + static_cast<Cost>(random() % 2);
  switch (random() % 4) {
    case 0: return limiter.try_enter(key..., units);
    case 1: return limiter.enter_for(key..., units, 200us);
    case 2: return limiter.enter(key..., units, stop);
    default: return limiter.enter(key..., units);
  }
}

TEST(SlotThreads, ACrowdNeverExceedsTheLimitAndLeavesNothingBehind) {
  ConcurrencyLimiter limiter{5};
  std::stop_source stop;
  std::atomic<Cost> inside = 0;
  std::atomic<int> admitted = 0;
  race(
      [&](int index) {
        std::mt19937 random{static_cast<unsigned>(index)};
        for (int call = 0; call < 20; ++call) {
          if (index == 0) limiter.reconfigure(2 + call % 4);
          const Slot slot = enter_somehow(random, stop.get_token(), limiter);
          if (!slot) continue;
          EXPECT_LE(inside += slot.units(), 5);
          if (++admitted == 2 * crowd) stop.request_stop();
          std::this_thread::yield();
          inside -= slot.units();
        }
      },
      crowd);
  EXPECT_TRUE(stop.stop_requested());
  EXPECT_EQ(limiter.in_flight(), 0);
  EXPECT_EQ(limiter.waiting(), 0U);
}

TEST(SlotThreads, ACrowdOnMoreKeysThanFitKeepsBothBounds) {
  KeyedConcurrencyLimiter<std::size_t> limiter{2, {.max_keys = 6}};
  std::stop_source stop;
  std::array<std::atomic<Cost>, 16> inside{};
  std::atomic<int> admitted = 0;
  race(
      [&](int index) {
        std::mt19937 random{static_cast<unsigned>(index)};
        for (int call = 0; call < 12; ++call) {
          const std::size_t key = random() % inside.size();
          const Slot slot = enter_somehow(random, stop.get_token(), limiter, key);
          if (!slot) continue;
          EXPECT_LE(inside[key] += slot.units(), 2);
          EXPECT_LE(limiter.size(), 6U);
          if (++admitted == 2 * crowd) stop.request_stop();
          std::this_thread::yield();
          inside[key] -= slot.units();
        }
      },
      crowd);
  EXPECT_TRUE(stop.stop_requested());
  EXPECT_EQ(limiter.size(), 0U);
  EXPECT_EQ(limiter.waiting(), 0U);
}

TEST(SlotThreads, ALimitOfOneOrdersItsHoldersAsAMutexDoes) {
  ConcurrencyLimiter limiter{1};
  int unguarded = 0;
  race([&](int /*index*/) {
    for (int call = 0; call < 2000; ++call) {
      const Slot slot = limiter.enter();
      ++unguarded;
    }
  });
  EXPECT_EQ(unguarded, thread_count * 2000);
}

TEST(SlotThreads, AWaiterCancelledAsItsSlotArrivesLeaksNothing) {
  ConcurrencyLimiter limiter{1};
  for (int round = 0; round < 500; ++round) {
    Slot held = limiter.try_enter();
    ASSERT_TRUE(held);
    std::stop_source stop;
    Slot result;
    race(
        [&](int role) {
          if (role == 0) result = limiter.enter(stop.get_token());
          if (role == 1) held.release();
          if (role == 2) stop.request_stop();
        },
        3);
    ASSERT_TRUE(result || result.decision().reason == Reason::cancelled);
    ASSERT_EQ(limiter.in_flight(), result ? 1 : 0);
  }
}

TEST(SlotThreads, SlotsMayBeDroppedWhileTheirLimiterIsDestroyed) {
  for (int round = 0; round < 300; ++round) {
    std::optional<ConcurrencyLimiter> single{std::in_place, 2};
    std::optional<KeyedConcurrencyLimiter<int>> keyed{std::in_place, 2};
    std::array slots{single->try_enter(), keyed->try_enter(1), single->try_enter(),
                     keyed->try_enter(2)};
    race(
        [&](int role) {
          if (role == 2) {
            single.reset();
            keyed.reset();
            return;
          }
          for (const std::size_t kind : {0U, 1U}) {
            Slot& slot = slots[2 * static_cast<std::size_t>(role) + kind];
            EXPECT_EQ(slot.units(), 1);
            slot.release();
          }
        },
        3);
  }
}

}  // namespace
}  // namespace sluice::testing
