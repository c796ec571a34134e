#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <utility>

#include <sluice/clock/clock.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/policy/options.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The clock of a policy's limiters: the wall clock, the steady one, or the option `now`.
class PolicyClock {
 public:
  using time_point = std::chrono::time_point<std::chrono::system_clock, Duration>;

  /// While it exists, this thread reads each clock once. Reading is half the cost of a limiter's
  /// call, and a check makes several.
  class Pause {
   public:
    Pause() noexcept : outer_{std::exchange(current(), this)} {}
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() { current() = outer_; }

   private:
    friend PolicyClock;

    static Pause*& current() noexcept {
      thread_local Pause* pause = nullptr;
      return pause;
    }

    Pause* outer_;
    std::array<std::optional<Duration>, 2> readings_{};
  };

  PolicyClock(TimeFunction given, bool is_wall_clock) noexcept
      : given_{std::move(given)}, is_wall_clock_{is_wall_clock} {}

  [[nodiscard]] SLUICE_INLINE time_point now() const {
    Pause* pause = Pause::current();
    if (pause == nullptr) return time_point{read()};
    std::optional<Duration>& reading = pause->readings_[is_wall_clock_ ? 1 : 0];
    if (!reading) reading = read();
    return time_point{*reading};
  }

  /// See `read_clock_afresh`.
  static void forget_reading() noexcept {
    if (Pause* pause = Pause::current()) pause->readings_ = {};
  }

 private:
  [[nodiscard]] SLUICE_NOINLINE Duration read() const {
    if (given_) return given_();
    return is_wall_clock_ ? to_duration(std::chrono::system_clock::now().time_since_epoch())
                          : to_duration(std::chrono::steady_clock::now().time_since_epoch());
  }

  TimeFunction given_;
  bool is_wall_clock_;
};

}  // namespace sluice::detail
