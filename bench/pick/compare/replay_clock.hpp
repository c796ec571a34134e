#pragma once

#include <chrono>

#include <sluice/rate.hpp>

namespace sluice::pick {

/// Shows a variable of the replay. ManualClock would take a lock, and wake its sleepers, for each
/// call.
class ReplayClock {
 public:
  using rep = Duration::rep;
  using period = Duration::period;
  using duration = Duration;
  using time_point = std::chrono::time_point<ReplayClock, Duration>;
  static constexpr bool is_steady = false;

  /// The variable must outlive this and its copies.
  explicit ReplayClock(const Duration& time) : time_{&time} {}

  [[nodiscard]] time_point now() const noexcept { return time_point{*time_}; }

 private:
  const Duration* time_;
};

}  // namespace sluice::pick
