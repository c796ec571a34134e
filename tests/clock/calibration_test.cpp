#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <random>

#include <sluice/clock/detail/counter_scale.hpp>

#include "support/rule.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

struct Hardware {
  std::int64_t hertz = 2'893'417'000;
  Duration read_time = 20ns;
  Duration jitter = 10ns;
  Duration reference_step = 1ns;
  Duration interrupt{};
  std::uint64_t reads_per_interrupt = 50;
};

/// A counter and a reference on one simulated time, which passes only as they are read.
class Machine {
 public:
  Machine(const Hardware& hardware, std::uint64_t seed) : hardware_{hardware}, engine_{seed} {}

  std::optional<detail::CounterScale> calibrate() {
    return detail::calibrate([this] { return ticks_at(read()); },
                             [this] {
                               const Duration time = read();
                               return time - time % hardware_.reference_step;
                             });
  }

  [[nodiscard]] Duration time_spent() const { return time_ - start; }

  /// How far the scale is off, so long after it was measured.
  [[nodiscard]] Duration error_after(const detail::CounterScale& scale, Duration span) const {
    return std::chrono::abs(scale.time_at(ticks_at(time_ + span)) - (time_ + span));
  }

 private:
  static constexpr Duration start = 400 * 24h;

  [[nodiscard]] std::uint64_t ticks_at(Duration time) const {
    return static_cast<std::uint64_t>(Int128{time.count()} * hardware_.hertz / 1'000'000'000) + 77;
  }

  Duration read() {
    time_ += hardware_.read_time + Duration{engine_() % detail::as_unsigned(hardware_.jitter)};
    if (engine_() % hardware_.reads_per_interrupt == 0) time_ += hardware_.interrupt;
    return time_;
  }

  Hardware hardware_;
  std::mt19937_64 engine_;
  Duration time_ = start;
};

constexpr int calibration_runs = 10;

/// Returns how many runs gave a scale. Each must be right, and no run may take long.
int count_calibrations(const Hardware& hardware, Duration longest = 5ms) {
  int count = 0;
  for (std::uint64_t seed = 0; seed < calibration_runs; ++seed) {
    Machine machine{hardware, seed};
    const std::optional<detail::CounterScale> scale = machine.calibrate();
    EXPECT_LE(machine.time_spent(), longest) << "seed " << seed;
    if (!scale) continue;
    ++count;
    EXPECT_LE(machine.error_after(*scale, 0s), 2us) << "seed " << seed;
    for (const Duration span : {Duration{1s}, Duration{3653 * 24h}}) {
      EXPECT_LE(machine.error_after(*scale, span), span / 10'000) << "seed " << seed;
    }
  }
  return count;
}

TEST(Calibration, FindsTheRateOfAFastCounterWithinTwoMilliseconds) {
  EXPECT_EQ(count_calibrations({}, 2ms), calibration_runs);
}

TEST(Calibration, FindsTheRateOfACounterThatTicksSlowerThanItIsRead) {
  EXPECT_EQ(count_calibrations({.hertz = 24'000'000, .read_time = 5ns}), calibration_runs);
  EXPECT_GT(count_calibrations({.hertz = 1'000'000}), 0);
}

TEST(Calibration, InterruptsDoNotSpoilIt) {
  EXPECT_EQ(count_calibrations({.interrupt = 30us}), calibration_runs);
}

TEST(Calibration, LosingTheCorePastTheDeadlineDoesNotSpoilIt) {
  EXPECT_EQ(count_calibrations({.interrupt = 50ms, .reads_per_interrupt = 2000}, 1s),
            calibration_runs);
}

TEST(Calibration, GivesUpSoonOnAStuckCounter) {
  EXPECT_EQ(count_calibrations({.hertz = 0}), 0);
}

TEST(Calibration, GivesUpSoonOnACounterThatRunsBackwards) {
  EXPECT_EQ(count_calibrations({.hertz = -1'000'000'000}), 0);
}

TEST(Calibration, TakesLongerOverANoisyReference) {
  EXPECT_EQ(count_calibrations({.jitter = 100ns}), calibration_runs);
}

TEST(Calibration, GivesUpSoonOnAReferenceTooNoisyToMeasureBy) {
  EXPECT_EQ(count_calibrations({.read_time = 300ns, .jitter = 1us}), 0);
}

TEST(Calibration, DoesNotMistakeACoarseReferenceForAnExactOne) {
  EXPECT_EQ(count_calibrations({.reference_step = 1us}), 0);
}

}  // namespace
}  // namespace sluice::testing
