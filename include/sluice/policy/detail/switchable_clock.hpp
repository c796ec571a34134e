#pragma once

#include <atomic>

#include <sluice/base/compiler.hpp>
#include <sluice/clock/detail/runtime_clock.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The wall clock, or the steady one set to start from the wall clock's time. A table on it can
/// change to a calendar and back, and its keys keep their times.
class SwitchableClock {
 public:
  using time_point = RuntimeClock::time_point;

  SwitchableClock(const TimeFunction& given, bool is_wall_clock)
      : steady_{given}, wall_{given, true}, is_given_{given != nullptr} {
    follow_wall_clock(is_wall_clock);
  }

  SwitchableClock(const SwitchableClock& other)
      : steady_{other.steady_},
        wall_{other.wall_},
        is_given_{other.is_given_},
        offset_{other.offset_.load()} {}
  SwitchableClock& operator=(const SwitchableClock&) = delete;
  ~SwitchableClock() = default;

  void follow_wall_clock(bool follows) {
    if (follows) {
      offset_ = on_wall_clock;
    } else if (offset_.load() == on_wall_clock) {
      offset_ = is_given_ ? Duration{} : wall_.read_afresh() - steady_.read_afresh();
    }
  }

  [[nodiscard]] SLUICE_INLINE time_point now() const {
    const Duration offset = offset_.load(std::memory_order_relaxed);
    return offset == on_wall_clock ? wall_.now() : steady_.now() + offset;
  }

  [[nodiscard]] bool is_never_set_back() const noexcept {
    return !is_given_ && offset_.load(std::memory_order_relaxed) != on_wall_clock;
  }

  [[nodiscard]] Duration read_afresh() const {
    const Duration offset = offset_.load(std::memory_order_relaxed);
    return offset == on_wall_clock ? wall_.read_afresh() : steady_.read_afresh() + offset;
  }

 private:
  static constexpr Duration on_wall_clock = never;

  RuntimeClock steady_;
  RuntimeClock wall_;
  bool is_given_;
  std::atomic<Duration> offset_{on_wall_clock};
};

}  // namespace sluice::detail
