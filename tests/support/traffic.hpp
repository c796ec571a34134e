#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <random>

#include <sluice/types/decision.hpp>

#include "support/rule.hpp"

namespace sluice::testing {

/// Keeps readings within a second of the latest. An older one would mean that the clock was set
/// back, which the model does not follow.
class RaceBound {
 public:
  Duration bound(Duration reading) {
    latest_ = std::max(latest_, reading);
    return Int128{latest_.count()} - reading.count() > second.count() ? latest_ - second : reading;
  }

 private:
  static constexpr Duration second = std::chrono::seconds{1};

  Duration latest_ = Duration::min();
};

/// Seeded clock steps and costs that favour the edges of a rule. Only the engine's raw output is
/// used, so a seed gives the same traffic with every standard library.
class Traffic {
 public:
  Traffic(const Rule& rule, std::uint64_t seed) : rule_(rule), engine_(seed) {}

  /// From 0 to bound - 1.
  std::int64_t below(std::int64_t bound) {
    return static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(bound));
  }

  /// `hinted` is a wait that the limiter has announced: its end is where an error would show.
  Duration step_forward(Duration hinted) {
    const Duration window = rule_.window;
    if (hinted == never || hinted == Duration::zero()) hinted = window / rule_.buckets;
    switch (below(16)) {
      case 0: return Duration{1};
      case 1:
      case 2: return hinted;
      case 3:
      case 4: return hinted - Duration{1};
      case 5: return (1 + below(2)) * window + Duration{below(3) - 1};
      case 6: return up_to(window * 3);
      case 7:
      case 8: return up_to(window / 3);
      case 9:
      case 10:
      case 11: return up_to(window / rule_.buckets);
      default: return Duration::zero();
    }
  }

  Duration step_back() {
    switch (below(4)) {
      case 0: return Duration{-1};
      case 1: return -up_to(rule_.window * 3);
      default: return -up_to(rule_.window / 4);
    }
  }

  /// Now and then an invalid one.
  Cost cost(Cost remaining) {
    const Cost capacity = capacity_of(rule_);
    switch (below(16)) {
      case 0: return below(2) - 1;
      case 1: return capacity + below(2);
      case 2:
      case 3: return remaining;
      case 4:
      case 5: return remaining + 1;
      case 6:
      case 7: return 1 + below(capacity);
      case 8:
      case 9:
      case 10:
      case 11: return 1 + below(capacity / 8 + 1);
      default: return 1;
    }
  }

 private:
  Duration up_to(Duration longest) { return Duration{below(longest.count() + 1)}; }

  Rule rule_;
  std::mt19937_64 engine_;
};

}  // namespace sluice::testing
