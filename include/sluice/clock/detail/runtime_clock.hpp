#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <utility>

#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The time since the epoch, or null for the system's clocks.
using TimeFunction = std::function<Duration()>;

/// A clock chosen at run time: the option `now`, or else the wall clock or the steady one.
class RuntimeClock {
 public:
  using time_point = std::chrono::time_point<std::chrono::system_clock, Duration>;

  /// While it exists, this thread reads each clock once. Reading is half the cost of a limiter's
  /// call, and a policy's check makes several.
  class Pause {
   public:
    Pause() noexcept : outer_{std::exchange(current(), this)} {}
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() { current() = outer_; }

   private:
    friend RuntimeClock;

    static Pause*& current() noexcept {
      thread_local Pause* pause = nullptr;
      return pause;
    }

    Pause* outer_;
    std::array<std::optional<Duration>, 2> readings_{};
  };

  explicit RuntimeClock(TimeFunction given, bool is_wall_clock = false) noexcept
      : given_{std::move(given)}, is_wall_clock_{is_wall_clock} {}

  [[nodiscard]] SLUICE_INLINE time_point now() const {
    Pause* pause = Pause::current();
    if (pause == nullptr) return time_point{read_afresh()};
    std::optional<Duration>& reading = pause->readings_[is_wall_clock_ ? 1 : 0];
    if (!reading) reading = read_afresh();
    return time_point{*reading};
  }

  /// The time whether or not there is a pause. See `read_clock_afresh`.
  [[nodiscard]] SLUICE_NOINLINE Duration read_afresh() const {
    if (given_) return given_();
    return is_wall_clock_ ? to_duration(std::chrono::system_clock::now().time_since_epoch())
                          : to_duration(std::chrono::steady_clock::now().time_since_epoch());
  }

 private:
  TimeFunction given_;
  bool is_wall_clock_;
};

}  // namespace sluice::detail
