#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <thread>

#include <sluice/lock/mutex.hpp>
#include <sluice/lock/spin_lock.hpp>
#include <sluice/rate_limiter.hpp>

#include "support/limiter_fixture.hpp"
#include "support/race.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// Half of the threads take the fast path, and half ask for a Decision.
bool acquire(LimiterHandle& limiter, int thread, Cost cost) {
  return thread % 2 == 0 ? limiter.allow_n(cost) : limiter.try_acquire(cost).allowed;
}

// AnyAlgorithm has a state of its own only on Atomic, so one lock stands for the rest.
bool is_shared_between_threads(const LimiterType& type) {
  if (!type.through_any_algorithm) return type.lock != LockKind::none;
  return type.lock == LockKind::atomic || type.lock == LockKind::mutex;
}

// The tests' own counters are relaxed, so that they lend the limiter no ordering that it lacks.
constexpr std::memory_order relaxed = std::memory_order_relaxed;

using ManyThreads = LimiterFixture;
INSTANTIATE_TEST_SUITE_P(Every, ManyThreads,
                         ::testing::ValuesIn(limiter_types_where(is_shared_between_threads)),
                         ::testing::PrintToStringParamName());

TEST_P(ManyThreads, AdmitExactlyTheLimit) {
  constexpr Cost limit = 10'000;
  const auto limiter = make(limit, 1s);
  std::atomic<Cost> admitted{0};
  race([&](int thread) {
    const Cost cost = 1 + thread % 3;
    for (Cost call = 0; call <= limit && acquire(*limiter, thread, cost); ++call) {
      admitted.fetch_add(cost, relaxed);
    }
  });
  EXPECT_EQ(admitted.load(), limit);
  EXPECT_EQ(limiter->used(), limit);
}

// The clock crosses 800 buckets, but stops before anything expires or a token refills.
TEST_P(ManyThreads, AdmitExactlyTheLimitWhileTheClockMovesWithinAWindow) {
  constexpr Cost limit = 6000;
  const auto limiter = make(
      {.limit = kind() == Kind::bucket ? 1 : limit, .window = 1s, .buckets = 1000, .burst = limit});
  std::atomic<Cost> admitted{0};
  race([&](int thread) {
    for (int call = 0; call < 1000; ++call) {
      if (acquire(*limiter, thread, 1)) admitted.fetch_add(1, relaxed);
      clock().advance(100us);
    }
  });
  admitted += count_admitted(*limiter, limit);
  EXPECT_EQ(admitted.load(), limit);
}

// The first thread to be denied in a round moves the clock on, under the feet of the others.
TEST_P(ManyThreads, AdmitExactlyTheLimitInEachOfManyWindows) {
  constexpr Cost limit = 37;
  constexpr Cost rounds = 200;
  constexpr Duration round_length = 2300ms;
  const auto limiter = make(limit, 1s);
  std::atomic<Cost> admitted{0};
  std::atomic<Cost> rounds_ended{0};
  race([&](int thread) {
    while (admitted.load(relaxed) <= limit * rounds) {
      Cost round = clock().now().time_since_epoch() / round_length;
      if (acquire(*limiter, thread, 1)) {
        admitted.fetch_add(1, relaxed);
      } else if (round == rounds - 1) {
        return;
      } else if (rounds_ended.compare_exchange_strong(round, round + 1, relaxed)) {
        clock().advance(round_length);
      } else {
        std::this_thread::yield();
      }
    }
  });
  EXPECT_EQ(admitted.load(), limit * rounds);
}

TEST_P(ManyThreads, KeepToTheRateWhileOldAdmissionsExpire) {
  constexpr Cost limit = 16;
  constexpr Cost windows = 200;
  constexpr int calls = 1000;
  const auto limiter = make(limit, 1s);
  std::atomic<Cost> admitted{0};
  race([&](int thread) {
    for (int call = 0; call < calls; ++call) {
      const Decision decision = thread == 0 ? limiter->peek(1) : limiter->try_acquire(1);
      if (thread != 0 && decision.allowed) admitted.fetch_add(1, relaxed);
      ASSERT_TRUE(decision.remaining >= 0 && decision.remaining <= limit) << decision.remaining;
      ASSERT_EQ(decision.allowed, decision.retry_after == 0s);
      clock().advance(Duration{1s} * windows / (thread_count * calls));
    }
  });
  EXPECT_LE(admitted.load(), limit * (windows + 1));
  EXPECT_GE(admitted.load(), limit * windows / 2);
  clock().advance(2s);
  EXPECT_EQ(count_admitted(*limiter, 2 * limit), limit);
}

TEST_P(ManyThreads, GainAtMostOneQuotaFromEachReset) {
  constexpr Cost limit = 5;
  constexpr int resets = 100;
  const auto limiter = make(limit, 1h);
  std::atomic<Cost> admitted{0};
  race([&](int thread) {
    for (int call = 0; call < 5 * resets; ++call) {
      if (thread == 0 && call % 5 == 0) limiter->reset();
      if (acquire(*limiter, thread, 1)) admitted.fetch_add(1, relaxed);
      clock().advance(1ms);
    }
  });
  EXPECT_LE(admitted.load(), limit * (resets + 1));
  EXPECT_GE(admitted.load(), (limit - 1) * resets);  // An older reading may miss a token.
  limiter->reset();
  EXPECT_EQ(count_admitted(*limiter, 2 * limit), limit);
}

template <class Lock>
void expect_try_lock_to_fail_only_while_held() {
  Lock lock;
  const auto another_thread_gets_it = [&] {
    const auto attempt = [&] { return std::unique_lock{lock, std::try_to_lock}.owns_lock(); };
    return std::async(std::launch::async, attempt).get();
  };
  lock.lock();
  EXPECT_FALSE(another_thread_gets_it());
  lock.unlock();
  EXPECT_TRUE(another_thread_gets_it());
}

TEST(TryLock, FailsOnlyWhileTheLockIsHeld) {
  expect_try_lock_to_fail_only_while_held<Mutex>();
  expect_try_lock_to_fail_only_while_held<SpinLock>();
}

TEST(TheDefaultLimiter, AdmitsExactlyALargeLimitToThreadsThatRaceItsOtherCalls) {
  constexpr Cost limit = 100'000;
  RateLimiter limiter{Rate{limit, 24h}};
  std::atomic<Cost> admitted = 0;
  race([&](int thread) {
    Cost own = 0;
    for (int step = 0; step < 2 * limit / thread_count; ++step) {
      own += (step % 101 == thread ? limiter.try_acquire().allowed : limiter.allow()) ? 1 : 0;
    }
    admitted += own;
  });
  EXPECT_EQ(admitted, limit);
  EXPECT_EQ(limiter.used(), limit);
}

}  // namespace
}  // namespace sluice::testing
