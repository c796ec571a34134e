#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "support/stepping_explorer.hpp"

namespace sluice::testing {
namespace {

using Kind = Call::Kind;

using Ticks = std::chrono::microseconds;

constexpr Duration window = Ticks{12};

/// Limits are tiny, so that a few calls fill a window and lap the slots.
struct Subject {
  std::string name;
  AnyAlgorithm algorithm;
  /// Costs are multiples of this.
  Cost unit = 1;

  friend void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.name; }
};

std::vector<Subject> subjects() {
  const auto per_window = [](Cost limit) { return Rate{limit, window}; };
  constexpr Cost largest = 0x7fff'ffff;
  return {
      {"FixedWindow", FixedWindow{per_window(3)}},
      {"WeightedWindow", WeightedWindow{per_window(3)}},
      {"TokenBucket", TokenBucket{per_window(3)}},
      {"LogWithNoSpareSlot", SlidingLog{per_window(3)}},
      {"LogOfAPowerOfTwo", SlidingLog{per_window(4)}},
      {"SlidingWindow", SlidingWindow{per_window(3)}},
      {"RingWithNoSpareSlot", RingWindow{per_window(5), {.buckets = 2}}},
      {"RingOfAPowerOfTwo", RingWindow{per_window(6), {.buckets = 3}}},
      {"StrictRing", RingWindow{per_window(5), {.buckets = 2, .strict = true}}},
      {"RingWhoseRunningTotalWraps", RingWindow{per_window(largest), {.buckets = 3}}, largest / 4},
  };
}

class Interleavings : public ::testing::TestWithParam<Subject> {
 protected:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  /// Mostly within a bucket or into the next; at times over several, or over a whole window.
  Duration advance() {
    constexpr std::array steps{0, 0, 1, 1, 3, 4, 4, 5, 6, 6, 9, 13};
    return now_ += Ticks{steps.at(below(steps.size()))};
  }

  Call charge() {
    const Kind kind = below(2) == 0 ? Kind::allow_n : Kind::try_acquire;
    return {kind, GetParam().unit * (below(4) == 0 ? 2 : 1), advance()};
  }

  Call any_call() {
    const std::size_t choice = below(8);
    if (choice == 0) return {Kind::reset};
    if (choice == 1) return {Kind::peek, GetParam().unit * static_cast<Cost>(below(4)), advance()};
    return charge();
  }

  /// Starts on either side of the epoch, with up to a few laps of history.
  Scenario begin_scenario() {
    now_ = Ticks{static_cast<Cost>(below(24))} - window;
    Scenario scenario;
    for (std::size_t count = below(20); count > 0; --count) {
      scenario.before.push_back(below(12) == 0 ? Call{Kind::reset} : charge());
    }
    return scenario;
  }

  /// Deals calls to the threads in turn, so that their readings cross.
  Scenario race(std::size_t threads, std::size_t calls_each) {
    Scenario scenario = begin_scenario();
    scenario.threads.resize(threads);
    for (std::size_t index = 0; index < threads * calls_each; ++index) {
      scenario.threads[index % threads].push_back(any_call());
    }
    return scenario;
  }

  /// The final state shows in how its quota comes back, and in a further lap of admissions.
  void add_probes(Scenario& scenario) const {
    const Cost unit = GetParam().unit;
    for (Duration ahead = -window; ahead <= window; ahead += Ticks{3}) {
      for (const Cost units : {1, 2, 3}) {
        scenario.after.push_back({Kind::peek, units * unit, now_ + ahead});
      }
    }
    for (Cost step = 0; step < 9; ++step) {
      scenario.after.push_back({Kind::try_acquire, unit, now_ + Ticks{4 * step}});
    }
  }

  template <class MakeScenario>
  void expect_no_fault(int scenarios, MakeScenario make_scenario) {
    Exploration sum;
    for (int index = 0; index < scenarios; ++index) {
      Scenario scenario = make_scenario();
      add_probes(scenario);
      const Exploration found = explore(GetParam().algorithm, scenario);
      ASSERT_TRUE(found.fault.empty()) << "scenario " << index << ": " << found.fault;
      sum.states += found.states;
      sum.lost_exchanges += found.lost_exchanges;
    }
    EXPECT_GT(sum.lost_exchanges, 0U) << "the threads never met";
    RecordProperty("states", std::to_string(sum.states));
  }

 private:
  std::mt19937 random_{1};
  Duration now_{};
};

INSTANTIATE_TEST_SUITE_P(Every, Interleavings, ::testing::ValuesIn(subjects()),
                         ::testing::PrintToStringParamName{});

TEST_P(Interleavings, OfTwoCallsAreAllSerial) {
  expect_no_fault(400, [&] { return race(2, 1); });
}

TEST_P(Interleavings, OfTwoThreadsWithTwoCallsEachAreAllSerial) {
  expect_no_fault(40, [&] { return race(2, 2); });
}

TEST_P(Interleavings, OfThreeThreadsAreSerialUpToThreePreemptions) {
  expect_no_fault(20, [&] {
    Scenario scenario = race(3, 1);
    scenario.preemptions = 3;
    return scenario;
  });
}

TEST_P(Interleavings, AreSerialWhenAThreadStallsAtAnyStepForSeveralLaps) {
  expect_no_fault(15, [&] {
    Scenario scenario = begin_scenario();
    scenario.threads = {{any_call()}, {}};
    for (int count = 0; count < 23; ++count) {
      scenario.threads[1].push_back(below(6) == 0 ? Call{Kind::reset} : charge());
    }
    scenario.preemptions = 1;
    return scenario;
  });
}

// After a reset the same stamps and totals can come again, in the head and in the slots.
TEST_P(Interleavings, AreSerialWhenHistoryRepeatsItselfDuringAStall) {
  expect_no_fault(20, [&] {
    Calls period{{Kind::reset}};
    for (std::size_t count = 1 + below(7); count > 0; --count)
      period.push_back(charge());
    Calls repeats;
    for (std::size_t index = 0; index < 40; ++index) {
      repeats.push_back(period[index % period.size()]);
    }
    const auto stall = repeats.begin() + static_cast<std::ptrdiff_t>(below(20));
    return Scenario{.before = {repeats.begin(), stall},
                    .threads = {{any_call()}, {stall, stall + 20}},
                    .preemptions = 1};
  });
}

TEST(SequenceNumbers, WrapAroundInTheMiddleOfARace) {
  constexpr std::size_t sequence_numbers = std::size_t{1} << 22;
  const auto at = [](Cost now) { return Call{Kind::try_acquire, 1, Ticks{now}}; };
  const Scenario scenario{.resets = sequence_numbers - 4,
                          .before = {at(0), at(4)},
                          .threads = {{at(8), at(16)}, {at(12), at(20)}},
                          .after = {at(20), at(21), at(24), at(28), at(32), at(36)}};
  const Rate rate{3, window};
  EXPECT_EQ(explore(SlidingLog{rate}, scenario).fault, "");
  EXPECT_EQ(explore(RingWindow{rate, {.buckets = 3}}, scenario).fault, "");
}

TEST(AStaleReading, MakesABucketReadTheClockAgainAndAdmit) {
  const TokenBucket bucket{Rate{2, window}};
  const Duration late = 10 * window;
  for (const Kind kind : {Kind::allow_n, Kind::try_acquire}) {
    Scenario scenario{.threads = {{{kind, 1, Ticks{0}, late}}, {{kind, 1, late}}},
                      .after = {{Kind::peek, 1, late}}};
    const Exploration with_fresh_reading = explore(bucket, scenario);
    EXPECT_EQ(with_fresh_reading.fault, "");
    EXPECT_EQ(with_fresh_reading.ends_with_denial, 0U);

    scenario.threads[0][0].later.reset();
    const Exploration with_stuck_clock = explore(bucket, scenario);
    EXPECT_EQ(with_stuck_clock.fault, "");
    EXPECT_GT(with_stuck_clock.ends_with_denial, 0U);
  }
}

}  // namespace
}  // namespace sluice::testing
