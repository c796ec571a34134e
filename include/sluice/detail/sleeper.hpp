#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <type_traits>

#include <sluice/clock/clock.hpp>
#include <sluice/detail/saturate.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// A clock that does not move with real time, and so has to say when a deadline has come.
template <class C>
concept HasAlarm = requires {
  typename std::remove_const_t<Unwrapped<C>>::Alarm;
};

template <HasAlarm C>
using AlarmOf = typename std::remove_const_t<Unwrapped<C>>::Alarm;

/// The real time to sleep until a clock reads `due`. It is short enough that no timer overflows.
inline Duration nap_length(Duration due, Duration now) noexcept {
  return std::clamp<Duration>(saturating_subtract(due, now), Duration{}, std::chrono::years{1});
}

/// Lets one thread sleep on a clock, and others wake it. A wake before the sleep is not lost.
class Sleeper {
 public:
  void wake() noexcept {
    const std::lock_guard guard{mutex_};
    is_woken_ = true;
    woken_.notify_one();
  }

  template <class C>
  void sleep_until(C& clock, Duration due) {
    const auto is_woken = [this] { return is_woken_; };
    if constexpr (HasAlarm<C>) {
      const AlarmOf<C> alarm{clock, due, [this] { wake(); }};
      std::unique_lock guard{mutex_};
      woken_.wait(guard, is_woken);
      is_woken_ = false;
    } else {
      std::unique_lock guard{mutex_};
      woken_.wait_for(guard, nap_length(due, read_clock(clock)), is_woken);
      is_woken_ = false;
    }
  }

 private:
  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
};

}  // namespace sluice::detail
