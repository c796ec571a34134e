#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/clock/manual_clock.hpp>
#include <sluice/lock/atomic.hpp>
#include <sluice/rate_limiter.hpp>

#include "support/printers.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// Five units, which all come back once nothing has been admitted for a minute.
struct CoolDown {
  struct State {
    Duration ends{};
    Cost count = 0;
  };

  static Cost capacity() { return 5; }
  static Duration window() { return 1min; }
  static Cost used(const State& state, Duration now) { return now < state.ends ? state.count : 0; }

  static Duration wait(const State& state, Duration now, Cost cost) {
    return used(state, now) + cost <= capacity() ? 0s : state.ends - now;
  }

  static bool try_charge(State& state, Duration now, Cost cost) {
    if (wait(state, now, cost) > 0s) return false;
    state = {std::max(state.ends, now + window()), used(state, now) + cost};
    return true;
  }
};

struct WithoutAState {};
static_assert(LimitAlgorithm<CoolDown> && !LimitAlgorithm<WithoutAState>);

template <class LockType>
void expect_whole_decisions() {
  ManualClock clock;
  RateLimiter<CoolDown, ManualClock, LockType> limiter{CoolDown{}, clock};
  EXPECT_TRUE(limiter.allow_n(3));
  clock.set(50s);
  EXPECT_TRUE(limiter.allow());
  clock.set(70s);
  EXPECT_EQ(limiter.try_acquire(2), (Decision{.allowed = false,
                                              .reason = Reason::over_limit,
                                              .limit_index = 0,
                                              .limit = 5,
                                              .window = 1min,
                                              .remaining = 1,
                                              .retry_after = 40s,
                                              .reset_after = 40s}));
  EXPECT_EQ(limiter.try_acquire(6).reason, Reason::invalid_cost);
  clock.set(110s);
  EXPECT_TRUE(limiter.allow_n(5));
  limiter.reset();
  EXPECT_EQ(limiter.remaining(), 5);
}

TEST(UsersAlgorithm, GetsWholeDecisionsUnderALock) {
  expect_whole_decisions<Mutex>();
}

TEST(UsersAlgorithm, RunsOnAtomicIfItsStateFitsAWord) {
  expect_whole_decisions<Atomic>();
}

}  // namespace
}  // namespace sluice::testing
