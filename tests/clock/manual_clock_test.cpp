#include <gtest/gtest.h>

#include <chrono>
#include <latch>
#include <thread>

#include <sluice/clock/manual_clock.hpp>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

Duration reading(const ManualClock& clock) {
  return clock.now().time_since_epoch();
}

TEST(ManualClock, StartsAtZeroAndMovesEitherWayWhenTold) {
  ManualClock clock;
  EXPECT_EQ(reading(clock), 0s);
  clock.advance(2s);
  clock.advance(5ns);
  EXPECT_EQ(reading(clock), 2s + 5ns);
  clock.set(-1h);
  EXPECT_EQ(reading(clock), -1h);
}

TEST(ManualClock, CopiesShareOneTimeAndOtherClocksDoNot) {
  const ManualClock clock;
  const ManualClock other;
  ManualClock copy = clock;
  copy.advance(1s);
  EXPECT_EQ(reading(clock), 1s);
  EXPECT_EQ(reading(other), 0s);
}

TEST(ManualClock, SaturatesInsteadOfWrapping) {
  ManualClock clock;
  clock.set(std::chrono::hours::max());
  EXPECT_EQ(reading(clock), Duration::max());
  clock.advance(1ns);
  EXPECT_EQ(reading(clock), Duration::max());
  clock.set(std::chrono::hours::min());
  EXPECT_EQ(reading(clock), Duration::min());
  clock.advance(-1ns);
  EXPECT_EQ(reading(clock), Duration::min());
  clock.set(1s);
  clock.advance(std::chrono::hours::max());
  EXPECT_EQ(reading(clock), Duration::max());
}

TEST(ManualClock, LosesNoAdvanceBetweenThreads) {
  ManualClock clock;
  const auto tick = [&clock] {
    for (int step = 0; step < 10'000; ++step) {
      clock.advance(1ns);
    }
  };
  {
    const std::jthread first{tick};
    const std::jthread second{tick};
  }
  EXPECT_EQ(reading(clock), 20'000ns);
}

TEST(ManualClock, ASleepThatIsAlreadyOverReturnsAndMovesNothing) {
  ManualClock clock;
  clock.set(5s);
  clock.sleep_until(clock.now());
  clock.sleep_for(0s);
  clock.sleep_for(-1s);
  EXPECT_EQ(reading(clock), 5s);
}

TEST(ManualClock, EachSleeperWakesAtItsOwnDeadline) {
  ManualClock clock;
  const auto start = clock.now();
  std::latch started{2};
  const auto sleep_until = [&](Duration deadline) {
    started.count_down();
    clock.sleep_until(start + deadline);
    EXPECT_EQ(reading(clock), deadline);
  };
  std::jthread early{sleep_until, 1000ns};
  const std::jthread late{sleep_until, 1h};
  started.wait();
  for (int step = 0; step < 1000; ++step) {
    std::this_thread::yield();
    clock.advance(1ns);
  }
  early.join();
  clock.set(1h);
}

TEST(ManualClock, SleepForLastsAtLeastItsDuration) {
  ManualClock clock;
  clock.set(1h);
  std::latch woken{1};
  const std::jthread sleeper{[&] {
    const auto start = clock.now();
    clock.sleep_for(1s);
    EXPECT_GE(clock.now() - start, 1s);
    woken.count_down();
  }};
  while (!woken.try_wait()) {
    clock.advance(1ms);
    std::this_thread::yield();
  }
}

}  // namespace
}  // namespace sluice::testing
