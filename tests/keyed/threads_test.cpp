#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstddef>
#include <functional>

#include <sluice/keyed_limiter.hpp>

#include "support/keyed_fixture.hpp"
#include "support/race.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class KeyedThreads : public KeyedFixture {
 protected:
  static constexpr int callers = 4;

  /// In each round the callers race each other and a thread that cleans up. Between rounds, `check`
  /// runs alone and then every key expires.
  void race_against_cleanup(KeyedHandle& limiter, int rounds,
                            const std::function<void(Id caller, Id round)>& call,
                            const std::function<void()>& check) {
    std::barrier end_of_round{callers + 1, [&]() noexcept {
                                check();
                                clock().advance(3s);
                              }};
    const auto work = [&](int thread) {
      for (int round = 0; round < rounds; ++round) {
        if (thread < callers) {
          call(static_cast<Id>(thread), static_cast<Id>(round));
        } else if (round % 2 == 0) {
          limiter.shrink_to_fit();
        } else {
          limiter.for_each([](Id, Cost used) { EXPECT_GT(used, 0); });
        }
        end_of_round.arrive_and_wait();
      }
    };
    race(work, callers + 1);
  }
};
INSTANTIATE_TEST_SUITE_P(Every, KeyedThreads, ::testing::ValuesIn(every_shared_keyed_type()),
                         KeyedFixture::name);

TEST_P(KeyedThreads, CleanupThatRacesWithCallsOnTheSameKeysLosesNoCharge) {
  constexpr Id keys = 60;
  const auto limiter = make(per(3, 1s), {.max_keys = keys});
  std::array<std::atomic<int>, keys> admitted{};
  const auto call = [&](Id caller, Id) {
    const OwnRule rule = caller == 0 ? OwnRule{per(3, 900ms)} : OwnRule{};
    for (Id key = 0; key < keys; ++key) {
      if (caller == 1 ? limiter->try_acquire(key).allowed : limiter->allow(key, rule)) {
        ++admitted[key];
      }
    }
  };
  race_against_cleanup(*limiter, 30, call, [&] {
    for (Id key = 0; key < keys; ++key) {
      EXPECT_EQ(admitted[key].exchange(0), 3) << key;
      EXPECT_EQ(limiter->used(key), 3) << key;
    }
  });
}

TEST_P(KeyedThreads, NewKeysThatRaceForThePlacesOfExpiredOnesGetExactlyAllOfThem) {
  constexpr Id max_keys = 100;
  const auto limiter = make(per(3, 1s), {.max_keys = max_keys});
  std::atomic<Id> admitted{0};
  const auto call = [&](Id caller, Id round) {
    const Id first = (round * callers + caller) * max_keys;
    const Id share = max_keys / callers + round % 2 * 20;  // just enough keys, or too many
    admitted += admit_each(*limiter, first, first + share);
    EXPECT_LE(limiter->size(), max_keys);
  };
  race_against_cleanup(*limiter, 30, call, [&] {
    EXPECT_EQ(admitted.exchange(0), max_keys);
    EXPECT_EQ(usage_of(*limiter).size(), max_keys);
  });
}

TEST_P(KeyedThreads, KeysWithoutAPlaceShareExactlyTheOverflowLimit) {
  const auto limiter = make(per(1, 1s), {10, WhenFull::share, per(50, 1s)});
  std::atomic<Id> admitted{0};
  const auto call = [&](Id caller, Id) {
    admitted += admit_each(*limiter, caller * 40, caller * 40 + 40);
  };
  race_against_cleanup(*limiter, 10, call, [&] { EXPECT_EQ(admitted.exchange(0), 10U + 50U); });
}

TEST_P(KeyedThreads, EveryCallAtOnceOnAMovingClockLosesNoPlace) {
  constexpr Id max_keys = 30;
  const auto limiter = make(per(2, 1ms), {.max_keys = max_keys});
  race([&](int thread) {
    for (Id step = 0; step < 500; ++step) {
      const Id key = (step * 7 + static_cast<Id>(thread) * 13) % (3 * max_keys);
      const Decision decision = step % 3 == 0 ? limiter->peek(key) : limiter->try_acquire(key);
      EXPECT_TRUE(decision.allowed || decision.can_retry());
      EXPECT_LE(limiter->size(), max_keys);
      if (step % 5 == 0) clock().advance(20us);
      if (step % 31 == 0) limiter->reset(key);
      if (step % 101 == 0) limiter->shrink_to_fit();
      if (step % 233 == 0) limiter->clear();
    }
  });
  clock().advance(1s);
  EXPECT_EQ(admit_each(*limiter, 1000, 1100), max_keys);
}

/// Only on a steady clock are shards opened. Nothing expires on it here.
TEST(KeysOnTheSteadyClock, VisitorsLoseNoChargeWhileOtherCallsMoveTheirKeys) {
  constexpr int keys = 200;
  constexpr Cost limit = 300;
  KeyedLimiter<int> limiter{Rate{limit, 24h}, {.max_keys = 10'000}};
  std::array<std::atomic<Cost>, keys> admitted{};
  race([&](int thread) {
    for (int step = 0; step < 2 * keys * limit / thread_count; ++step) {
      const int key = (step + thread) % keys;
      if (limiter.allow(key)) ++admitted[static_cast<std::size_t>(key)];
      EXPECT_TRUE(step % 97 != 0 || limiter.allow(keys + step));
      if (step % 194 == 0) limiter.reset(keys + step);
      if (step % 4999 == 0) limiter.shrink_to_fit();
    }
  });
  for (int key = 0; key < keys; ++key) {
    EXPECT_EQ(admitted[static_cast<std::size_t>(key)], limit) << key;
    EXPECT_EQ(limiter.used(key), limit) << key;
  }
}

}  // namespace
}  // namespace sluice::testing
