// At a high rate, a sliding window's admissions join a batch without the lock.

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include <sluice/sluice.hpp>

#include "lock/stepping_threads.hpp"

namespace sluice::testing::locked {
namespace {

using namespace std::chrono_literals;

enum class BatchCall {
  allow,
  allow_most,
  used,
  reset,
  lower_limit,
  block,
  pass_moment,
  pass_oldest,
  pass_long_batch,
  set_back
};

/// A limit whose newest entry has room for 19 more.
template <class Lock>
struct BusyWindow {
  explicit BusyWindow(Duration length) : window{length}, limiter{Rate{2000, length}, {&time}} {
    for (int call = 0; call < 100; ++call) {
      time += 1ns;
      EXPECT_TRUE(limiter.allow());
    }
  }

  Cost make(BatchCall call) {
    const auto pass = [&](Duration length) {
      Scheduler::step();
      time += length;
    };
    switch (call) {
      case BatchCall::allow: return limiter.allow() ? 1 : 0;
      case BatchCall::allow_most: return limiter.allow_n(19) ? 1 : 0;
      case BatchCall::used: return limiter.used();
      case BatchCall::reset: limiter.reset(); break;
      case BatchCall::lower_limit: limiter.reconfigure(Rate{101, window}); break;
      case BatchCall::block: limiter.block_for(1us); break;
      case BatchCall::pass_moment: pass(10ns); break;
      case BatchCall::pass_oldest: pass(window - 90ns); break;
      case BatchCall::pass_long_batch: pass(100ms); break;
      case BatchCall::set_back: pass(-1h);
    }
    return 0;
  }

  /// When the newest entry ends, and what the last ones hold.
  void probe(std::vector<Cost>& answers) {
    const Decision state = limiter.peek(0);
    answers.insert(answers.end(), {state.remaining, state.reset_after.count()});
    time += state.reset_after - 1ns;
    answers.push_back(limiter.used());
  }

  Duration window;
  Duration time = 10h;
  RateLimiter<SlidingWindow, SteppingClock<false>, Lock> limiter;
};

TEST(OpenBatch, SparesABusyLimitItsLock) {
  BusyWindow<SteppingLock> world{1s};
  const int before = SteppingLock::times_locked;
  EXPECT_EQ(world.make(BatchCall::allow_most), 1);
  EXPECT_EQ(SteppingLock::times_locked, before);
  EXPECT_EQ(world.make(BatchCall::used), 119);
}

TEST(OpenBatch, EveryScheduleOfAnAdmissionAgainstAnyTwoOthersIsSerial) {
  EXPECT_GT(expect_any_two_serial_against<BusyWindow>(BatchCall::allow, BatchCall::pass_long_batch,
                                                      2, Duration{1s}),
            1000);
}

TEST(OpenBatch, AnAdmissionThatRacesAStepBackOfTheClockIsSerial) {
  using enum BatchCall;
  expect_all_schedules_serial<BusyWindow>(std::vector{set_back, allow, allow}, 3, Duration{1s});
}

/// The two batches begin with the same room and the same low bits of the time.
TEST(OpenBatch, AThreadThatStallsTakesNoLaterBatchForItsOwn) {
  static constexpr Duration later{1 << 26};
  Scheduler scheduler{any_preemptions};
  std::vector<std::size_t> choices;
  for (bool has_more = true; has_more;) {
    detail::OpenBatch<SteppingLock> batch;
    batch.open({20, 1h}, 0ms);
    const auto join = [&] { static_cast<void>(batch.try_join(1, [] { return Duration{50ms}; })); };
    const auto replace = [&] {
      static_cast<void>(batch.close());
      batch.open({20, 1h}, later);
    };
    has_more = scheduler.run({join, replace}, choices);
    ASSERT_EQ(batch.close().newest, later);
  }
}

/// It counts each cost twice.
struct DearWindow : SlidingWindow {
  using SlidingWindow::SlidingWindow;

  bool try_charge(State& state, Duration now, Cost cost) const {
    return SlidingWindow::try_charge(state, now, 2 * cost);
  }
};

TEST(OpenBatch, LeavesOutAnAlgorithmThatDerivesFromTheWindow) {
  Duration time = 10h;
  RateLimiter<DearWindow, SteppingClock<false>> limiter{DearWindow{Rate{10'000, 1s}}, {&time}};
  int admitted = 0;
  for (; limiter.allow(); time += 1ns) {
    ++admitted;
  }
  EXPECT_EQ(admitted, 5000);
}

TEST(OpenBatch, LeavesTheStateThatCallsUnderTheLockDo) {
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    const auto up_to = [&](Cost most) {
      return std::uniform_int_distribution<Cost>{0, most}(random);
    };
    const Duration window = seed % 2 == 0 ? Duration{50us} : Duration{3s};
    const Rate rate{2000 + up_to(4000), window};
    Duration time = 10h;
    RateLimiter<SlidingWindow, SteppingClock<false>, SteppingLock> batched{rate, {&time}};
    RateLimiter<SlidingWindow, SteppingClock<false>, NoLock> plain{rate, {&time}};
    const int locks_before = SteppingLock::times_locked;
    constexpr int calls = 10'000;
    for (int call = 0; call < calls; ++call) {
      time += Duration{up_to(2 * window.count() / rate.limit())};
      if (up_to(3000) == 0) time += Duration{up_to(window.count()) - window.count() / 2};
      const Cost cost = up_to(200) == 0 ? up_to(100) : 1;
      ASSERT_EQ(batched.allow_n(cost), plain.allow_n(cost)) << seed << ", call " << call;
      if (up_to(300) != 0) continue;
      const Cost asked = up_to(rate.limit());
      ASSERT_EQ(batched.peek(asked), plain.peek(asked)) << seed << ", call " << call;
      batched.try_reserve(2).settle(1);
      plain.try_reserve(2).settle(1);
    }
    EXPECT_LT(SteppingLock::times_locked - locks_before, calls / 2) << seed;
  }
}

}  // namespace
}  // namespace sluice::testing::locked
