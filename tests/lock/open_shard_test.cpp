// In a shard that several threads use, calls on known keys go without its lock.

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include <sluice/sluice.hpp>

#include "lock/stepping_threads.hpp"

namespace sluice::testing::locked {
namespace {

using namespace std::chrono_literals;

enum class ShardCall {
  allow_first,
  allow_second,
  used_second,
  allow_new,
  reset_first,
  block_second,
  pass_time
};

/// So all keys lie in one run of slots, and move when one before them goes.
struct SameHash {
  std::uint64_t operator()(int /*key*/) const noexcept { return 0; }
};

/// Another thread can come between its look and its charge, unless something keeps it off.
struct SteppingWindow : SlidingWindow {
  using SlidingWindow::SlidingWindow;

  bool try_charge(State& state, Duration now, Cost cost) const {
    if (used(state, now) + cost > capacity()) return false;
    Scheduler::step();
    charge(state, now, cost);
    return true;
  }
};

/// Two keys with room for one call each, which two threads have used.
template <class Lock>
struct Shard {
  Shard() {
    EXPECT_TRUE(limiter.allow(1) && limiter.allow(2));
    detail::this_thread_group() = 0;
    for (int call = 0; call < 128; ++call) {  // until the first sweep is over
      EXPECT_EQ(limiter.used(1), 1);
    }
    // The table's secret decides when the shard opens. From then on, every run is the same.
    detail::this_thread_group() = 1;
    for (int call = 0, locks = -1; call < 64 && locks != SteppingLock::times_locked; ++call) {
      locks = SteppingLock::times_locked;
      EXPECT_EQ(limiter.used(1), 1);
    }
  }

  Cost make(ShardCall call) {
    switch (call) {
      case ShardCall::allow_first: return limiter.allow(1) ? 1 : 0;
      case ShardCall::allow_second: return limiter.allow(2) ? 1 : 0;
      case ShardCall::used_second: return limiter.used(2);
      case ShardCall::allow_new: return limiter.allow(3) ? 1 : 0;
      case ShardCall::reset_first: limiter.reset(1); break;
      case ShardCall::block_second: limiter.block_for(2, 10us); break;
      case ShardCall::pass_time: Scheduler::step(); time += 40us;
    }
    return 0;
  }

  void probe(std::vector<Cost>& answers) {
    for (const int key : {1, 2, 3}) {
      const Decision state = limiter.peek(key);
      answers.insert(answers.end(), {state.remaining, state.reset_after.count()});
    }
  }

  Duration time = 1h;
  KeyedLimiter<int, SteppingWindow, SteppingClock<true>, Lock, SameHash> limiter{
      Rate{2, 60us}, {.max_keys = 100}, {&time}};
};

int locks_of(ShardCall call) {
  Shard<SteppingLock> world;
  const int before = SteppingLock::times_locked;
  EXPECT_EQ(world.make(call), 1);
  return SteppingLock::times_locked - before;
}

TEST(OpenShard, SparesAKnownKeyTheLock) {
  if (!detail::KeyMarks::can_be_busy) GTEST_SKIP() << "the standard library has no atomic_ref";
  EXPECT_EQ(locks_of(ShardCall::allow_second), 0);
  EXPECT_EQ(locks_of(ShardCall::allow_new), 1);
}

TEST(OpenShard, EveryScheduleOfAVisitAgainstAnyTwoOthersIsSerial) {
  EXPECT_GT(expect_any_two_serial_against<Shard>(ShardCall::allow_second, ShardCall::pass_time, 3),
            1000);
}

}  // namespace
}  // namespace sluice::testing::locked
