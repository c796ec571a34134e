#pragma once

#include <atomic>
#include <cstdint>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

struct TimeReading {
  Duration reading;
  /// The reading, plus all the steps by which the clock was set back.
  Duration unbroken;
};

/// A clock's time with its steps back taken out. A lock-free state cannot be moved back as a whole,
/// so there the time is moved forward, which comes to the same.
template <bool can_step_back>
class alignas(cache_line) UnbrokenTime {
 public:
  /// For a time that the caller gave.
  [[nodiscard]] TimeReading at(Duration reading) const noexcept {
    return with_offset(reading, offset_.load());
  }

  /// Before it takes a step out, it calls `on_step(what the clock read at the last change)`.
  ///
  /// Both words are loaded before the clock is read, in the default order. So a thread that stalls
  /// sees no step where there was none, and never adds a step to a reading from before it.
  template <class C, class OnStep>
  [[nodiscard]] SLUICE_INLINE TimeReading read(C& clock, OnStep on_step) {
    for (;;) {
      const Duration latest = latest_.load();
      std::uint64_t offset = offset_.load();
      const TimeReading time = with_offset(read_clock(clock), offset);
      if (!is_set_back(latest, time.unbroken)) [[likely]] {
        return time;
      }
      on_step(with_offset(latest, 0 - offset).unbroken);
      offset_.compare_exchange_strong(offset, as_unsigned(latest) - as_unsigned(time.reading));
    }
  }

  void note_change(Duration unbroken) noexcept {
    Duration seen = latest_.load();
    while (seen < unbroken && !latest_.compare_exchange_weak(seen, unbroken)) {
    }
  }

  /// A change that is under way on the old time looks like one from before a step, and is followed.
  void reset() noexcept {
    latest_.store(Duration::min());
    offset_.store(0);
  }

 private:
  static TimeReading with_offset(Duration reading, std::uint64_t offset) noexcept {
    return {reading, Duration{static_cast<Cost>(as_unsigned(reading) + offset)}};
  }

  std::atomic<Duration> latest_{Duration::min()};
  std::atomic<std::uint64_t> offset_{0};
};

template <>
class UnbrokenTime<false> {
 public:
  [[nodiscard]] static TimeReading at(Duration reading) noexcept { return {reading, reading}; }

  template <class C, class OnStep>
  [[nodiscard]] SLUICE_INLINE static TimeReading read(C& clock, OnStep /*on_step*/) {
    return at(read_clock(clock));
  }

  static void note_change(Duration /*unbroken*/) noexcept {}
  static void reset() noexcept {}
};

}  // namespace sluice::detail
