#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <type_traits>

#include <sluice/clock/clock.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// A clock that does not move with real time, and so has to say when a deadline has come.
template <class C>
concept HasAlarm = requires {
  typename std::remove_const_t<Unwrapped<C>>::Alarm;
};

template <HasAlarm C>
using AlarmOf = typename std::remove_const_t<Unwrapped<C>>::Alarm;

template <class C>
concept HasResolution = requires(Unwrapped<C>& clock) {
  to_duration(clock.resolution());
};

/// The real time to sleep until a clock reads `due`. It is short enough that no timer overflows.
template <class C>
Duration nap_length(C& clock, Duration due) {
  const Duration left = saturating_subtract(due, read_clock(clock));
  if (left <= Duration{}) return {};
  Duration shortest{};
  // A coarse clock stands still between its ticks, so shorter naps would poll it.
  if constexpr (HasResolution<C>)
    shortest = to_duration(static_cast<Unwrapped<C>&>(clock).resolution());
  return std::min<Duration>(std::max(left, shortest), std::chrono::years{1});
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
      woken_.wait_for(guard, nap_length(clock, due), is_woken);
      is_woken_ = false;
    }
  }

 private:
  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
};

}  // namespace sluice::detail
