#include <gtest/gtest.h>

#include <unistd.h>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <string>

#include <sluice/sluice.hpp>

// A busy machine only widens the brackets here, so it cannot fail a test.
namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

template <class Clock>
Duration time_on(const Clock& clock) {
  return clock.now().time_since_epoch();
}

void let_pass(Duration span) {
  const Duration end = time_on(SteadyClock{}) + span;
  while (time_on(SteadyClock{}) < end) {
  }
}

/// A reading, and SteadyClock's on either side of it.
struct Bracket {
  Duration before;
  Duration reading;
  Duration after;
};

Bracket tightest_bracket(const FastClock& clock) {
  Bracket best{0s, 0s, never};
  for (int attempt = 0; attempt < 100; ++attempt) {
    const Bracket next{time_on(SteadyClock{}), time_on(clock), time_on(SteadyClock{})};
    if (next.after - next.before < best.after - best.before) best = next;
  }
  return best;
}

bool vouches_given(const std::string& text) {
  const std::string path = ::testing::TempDir() + "sluice-clocksource-" + std::to_string(getpid());
  std::ofstream{path} << text;
  const bool vouches = detail::system_vouches_for_counter(path.c_str());
  EXPECT_EQ(std::remove(path.c_str()), 0);
  return vouches;
}

TEST(FastClock, KeepsToSteadyClocksRate) {
  const FastClock clock;
  const Bracket first = tightest_bracket(clock);
  let_pass(50ms);
  const Bracket last = tightest_bracket(clock);
  const Duration longest = last.after - first.before;
  const Duration tolerance = longest / 10'000;
  EXPECT_LE(last.reading - first.reading, longest + tolerance);
  EXPECT_GE(last.reading - first.reading, last.before - first.after - tolerance);
}

TEST(FastClock, SharesSteadyClocksEpoch) {
  const Bracket bracket = tightest_bracket(FastClock{});
  EXPECT_GE(bracket.reading, bracket.before - 100ms);
  EXPECT_LE(bracket.reading, bracket.after + 100ms);
}

TEST(FastClock, NamesItsSourceAndUsesNoCounterWithoutTheSystemsWord) {
  const FastClock clock;
  EXPECT_EQ(clock.source(), clock.uses_counter() ? detail::counter_clocksource : "steady_clock");
  EXPECT_TRUE(detail::system_vouches_for_counter() || !clock.uses_counter());
}

TEST(FastClock, DrivesALimiter) {
  RateLimiter<FixedWindow, FastClock, Atomic> limiter{FixedWindow{Rate{1, 24h}}};
  EXPECT_TRUE(limiter.allow());
  const Decision denial = limiter.try_acquire();
  EXPECT_FALSE(denial.allowed);
  EXPECT_GT(denial.retry_after, 23h);
}

TEST(Counter, Advances) {
  if (detail::counter_clocksource.empty()) GTEST_SKIP() << "no counter is read on this system";
  const std::uint64_t first = detail::read_counter();
  let_pass(1ms);
  EXPECT_GT(detail::read_counter(), first);
}

TEST(Counter, IsVouchedForOnlyByItsExactName) {
  const std::string name{detail::counter_clocksource};
  EXPECT_EQ(vouches_given(name + "\n"), !name.empty());
  EXPECT_FALSE(vouches_given(name + "-early\n"));
  EXPECT_FALSE(vouches_given(name + std::string(100, 'x')));
  EXPECT_FALSE(vouches_given("kvm-clock\n"));
  EXPECT_FALSE(vouches_given(""));
}

TEST(Counter, IsNotVouchedForByAFileThatCannotBeRead) {
  const std::string folder = ::testing::TempDir();
  EXPECT_FALSE(detail::system_vouches_for_counter(folder.c_str()));
  EXPECT_FALSE(detail::system_vouches_for_counter((folder + "sluice-absent/source").c_str()));
}

TEST(CoarseClock, MovesForwardInStepsAndNeverPassesSteadyClock) {
  ASSERT_GT(CoarseClock::resolution(), 0s);
  ASSERT_LE(CoarseClock::resolution(), 20ms);
  const Duration deadline = time_on(SteadyClock{}) + 1min;
  Duration last = time_on(CoarseClock{});
  for (int steps = 0; steps < 3;) {
    const Duration next = time_on(CoarseClock{});
    ASSERT_GE(next, last);
    ASSERT_LE(next, time_on(SteadyClock{}));
    ASSERT_LT(time_on(SteadyClock{}), deadline);
    if (next > last) ++steps;
    last = next;
  }
  EXPECT_GT(last, deadline - 1min - 1s);
}

}  // namespace
}  // namespace sluice::testing
