#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include <sluice/base/callback.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// A clock for tests: it starts at 0 and moves only when told to. Copies share one time, so keep
/// one and hand the limiter another. Thread-safe.
class ManualClock {
  struct Shared;

 public:
  using rep = Duration::rep;
  using period = Duration::period;
  using duration = Duration;
  using time_point = std::chrono::time_point<ManualClock, Duration>;
  static constexpr bool is_steady = false;

  /// Calls `ring` once, when the clock reads `deadline` or later, unless it is destroyed first.
  /// `ring` runs under the clock's lock, so it only signals. A clock that has such a type is how a
  /// `Throttle` sleeps on anything but real time.
  class Alarm {
   public:
    template <std::invocable Ring>
    Alarm(const ManualClock& clock, Duration deadline, Ring ring)
        : shared_{clock.shared_}, ring_{std::move(ring)} {
      const std::lock_guard guard{shared_->mutex};
      is_set_ = clock.now().time_since_epoch() < deadline;
      if (is_set_) {
        place_ = shared_->alarms.emplace(deadline, this);
        shared_->changed.notify_all();
      } else {
        ring_();
      }
    }

    Alarm(const Alarm&) = delete;
    Alarm& operator=(const Alarm&) = delete;

    ~Alarm() {
      const std::lock_guard guard{shared_->mutex};
      if (is_set_) shared_->alarms.erase(place_);
    }

   private:
    friend ManualClock;

    std::shared_ptr<Shared> shared_;
    detail::Callback<> ring_;
    mutable bool is_set_ = false;
    std::multimap<Duration, const Alarm*>::iterator place_;
  };

  ManualClock() = default;
  // There is no move, so no clock is ever left without a time.
  ManualClock(const ManualClock&) = default;
  ManualClock& operator=(const ManualClock&) = default;
  ~ManualClock() = default;

  [[nodiscard]] time_point now() const noexcept {
    // Acquire pairs with move_to: who sees a time also sees what was done before it was set.
    return time_point{shared_->time.load(std::memory_order_acquire)};
  }

  template <ChronoDuration D>
  void advance(D step) {
    const std::lock_guard guard{shared_->mutex};
    move_to(after(detail::to_duration(step)));
  }

  /// Sets the time since the epoch, backwards too.
  template <ChronoDuration D>
  void set(D time) {
    const std::lock_guard guard{shared_->mutex};
    move_to(detail::to_duration(time));
  }

  /// Blocks until another thread has moved the clock to `deadline` or past it.
  template <ChronoDuration D>
  void sleep_until(std::chrono::time_point<ManualClock, D> deadline) const {
    const Alarm alarm{*this, detail::to_duration(deadline.time_since_epoch()), [] {}};
    std::unique_lock guard{shared_->mutex};
    shared_->changed.wait(guard, [&] { return !alarm.is_set_; });
  }

  template <ChronoDuration D>
  void sleep_for(D length) const {
    sleep_until(time_point{after(detail::to_duration(length))});
  }

  /// Blocks until at least `count` callers are asleep on this clock, waiters of a `Throttle` too.
  /// A test calls it before it moves the clock.
  void wait_for_sleepers(std::size_t count) const {
    std::unique_lock guard{shared_->mutex};
    shared_->changed.wait(guard, [&] { return shared_->alarms.size() >= count; });
  }

 private:
  struct Shared {
    std::atomic<Duration> time{};
    std::mutex mutex;
    std::condition_variable changed;
    std::multimap<Duration, const Alarm*> alarms;  // by deadline
  };

  [[nodiscard]] Duration after(Duration length) const noexcept {
    return detail::saturating_add(now().time_since_epoch(), length);
  }

  void move_to(Duration time) noexcept {
    shared_->time.store(time, std::memory_order_release);
    auto& alarms = shared_->alarms;
    while (!alarms.empty() && alarms.begin()->first <= time) {
      const Alarm* alarm = alarms.begin()->second;
      alarms.erase(alarms.begin());
      alarm->is_set_ = false;
      alarm->ring_();
    }
    shared_->changed.notify_all();
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

template <>
inline constexpr bool detail::is_thread_safe_clock<ManualClock> = true;

}  // namespace sluice
