// A locked limiter denies without its lock while "denied until" says so.

#include <gtest/gtest.h>

#include <chrono>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/sluice.hpp>

#include "lock/stepping_threads.hpp"

namespace sluice::testing::locked {
namespace {

using namespace std::chrono_literals;

enum class Call { allow, allow_two, try_acquire, refund, reset, raise_limit, block, pass_time };

/// A limit of 3 that is spent, partly by an open permit, and has denied a call.
template <class Lock>
struct World {
  explicit World(std::string_view algorithm)
      : name{algorithm}, limiter{AnyAlgorithm{name, Rate{3, 60us}}, SteppingClock<false>{&time}} {
    EXPECT_TRUE(limiter.allow_n(2));
    permit = limiter.try_reserve(1);
    EXPECT_FALSE(limiter.allow());
  }

  bool make(Call call) {
    switch (call) {
      case Call::allow: return limiter.allow();
      case Call::allow_two: return limiter.allow_n(2);
      case Call::try_acquire: return limiter.try_acquire().allowed;
      case Call::refund: Permit<>{std::move(permit)}.refund(); break;
      case Call::reset: limiter.reset(); break;
      case Call::raise_limit: limiter.reconfigure(AnyAlgorithm{name, Rate{4, 60us}}); break;
      case Call::block: limiter.block_for(10us); break;
      case Call::pass_time: Scheduler::step(); time += 40us;
    }
    return true;
  }

  /// The final state shows in the verdicts of further calls.
  void probe(std::vector<Cost>& answers) {
    for (int call = 0; call < 8; ++call) {
      answers.push_back(limiter.allow() ? 1 : 0);
      if (call >= 3) time += 15us;
    }
  }

  std::string_view name;
  Duration time{};
  RateLimiter<AnyAlgorithm, SteppingClock<false>, Lock> limiter;
  Permit<> permit;
};

TEST(DeniedUntil, SparesASpentLimitItsLock) {
  World<SteppingLock> world{"ring_window"};
  const int before = SteppingLock::times_locked;
  EXPECT_FALSE(world.make(Call::allow));
  EXPECT_FALSE(world.make(Call::allow_two));
  EXPECT_EQ(SteppingLock::times_locked, before);
}

TEST(DeniedUntil, EveryScheduleOfACallAgainstAnyTwoOthersIsSerial) {
  int schedules = 0;
  for (const std::string_view algorithm : AnyAlgorithm::names) {
    SCOPED_TRACE(algorithm);
    schedules += expect_any_two_serial_against<World>(Call::allow, Call::pass_time, any_preemptions,
                                                      algorithm);
  }
  EXPECT_GT(schedules, 10'000);
}

TEST(DeniedUntil, EveryScheduleOfTwoThreadsWithTwoCallsEachIsSerial) {
  std::mt19937 random{1};
  const auto any_call = [&] { return static_cast<Call>(random() % 8); };
  for (const std::string_view algorithm : AnyAlgorithm::names) {
    for (int scenario = 0; scenario < 3 && !HasFailure(); ++scenario) {
      SCOPED_TRACE(algorithm);
      expect_all_schedules_serial<World>(
          std::vector{any_call(), Call::allow, Call::allow, any_call()}, any_preemptions,
          algorithm);
    }
  }
}

}  // namespace
}  // namespace sluice::testing::locked
