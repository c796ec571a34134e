#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <random>
#include <vector>

#include <sluice/rate.hpp>

namespace sluice::testing {

/// Rates at which a sliding window's entries fit one word, only just, and not at all.
inline std::vector<Rate> dense_rates() {
  using namespace std::chrono_literals;
  return {{100, 1s},      {250, 1min},           {1000, 10ms},
          {400'000, 24h}, {2'000'000'000, 1min}, {999'999'999'999, 30 * 24h}};
}

/// Seeded traffic in phases, most of which put hundreds of admissions into a window. Times are
/// whole microseconds, as Redis counts them.
class DenseTraffic {
 public:
  DenseTraffic(Rate rate, std::uint64_t seed) : rate_{rate}, engine_{seed} {}

  std::int64_t below(std::int64_t bound) {
    return static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(bound));
  }

  Duration step() {
    phase_ = static_cast<Phase>(steps_++ / 600 % 5);
    const std::int64_t window = rate_.window() / std::chrono::microseconds{1};
    const std::int64_t calls_in_window = phase_ == Phase::quiet ? 30 : 700;
    return std::chrono::microseconds{below(8) == 0 ? 0 : below(2 * window / calls_in_window + 1)};
  }

  Cost cost() {
    const Cost hundredth = std::max<Cost>(rate_.limit() / 100, 1);
    switch (phase_) {
      case Phase::single: return 1;
      case Phase::small: return 1 + below(hundredth / 4 + 1);
      case Phase::overestimated: return hundredth;
      case Phase::mixed: return 1 + below(below(50) == 0 ? rate_.limit() : hundredth);
      case Phase::quiet: break;
    }
    return 1 + below(8 * hundredth);
  }

  /// Large estimates that are settled low leave the most entries.
  [[nodiscard]] bool settles_at_once() const { return phase_ == Phase::overestimated; }

  Cost actual(Cost reserved) { return settles_at_once() ? 1 : below(2) * below(reserved + 1); }

 private:
  enum class Phase : std::uint8_t { single, small, overestimated, mixed, quiet };

  Rate rate_;
  std::mt19937_64 engine_;
  Phase phase_ = Phase::single;
  int steps_ = 0;
};

}  // namespace sluice::testing
