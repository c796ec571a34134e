#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>

#include <sluice/detail/saturate.hpp>
#include <sluice/units.hpp>

namespace sluice {

/// A clock for tests: it starts at 0 and moves only when told to. Copies share one time, so keep
/// one and hand the limiter another. Thread-safe.
class ManualClock {
 public:
  using rep = Duration::rep;
  using period = Duration::period;
  using duration = Duration;
  using time_point = std::chrono::time_point<ManualClock, Duration>;
  static constexpr bool is_steady = false;

  ManualClock() = default;
  // There is no move, so no clock is ever left without a time.
  ManualClock(const ManualClock&) = default;
  ManualClock& operator=(const ManualClock&) = default;
  ~ManualClock() = default;

  [[nodiscard]] time_point now() const noexcept {
    // Acquire pairs with move_to: who sees a time also sees what was done before it was set.
    return time_point{shared_->time.load(std::memory_order_acquire)};
  }

  template <class Rep, class Period>
  void advance(std::chrono::duration<Rep, Period> step) {
    const std::lock_guard guard{shared_->mutex};
    move_to(after(detail::to_duration(step)));
  }

  /// Sets the time since the epoch, backwards too.
  template <class Rep, class Period>
  void set(std::chrono::duration<Rep, Period> time) {
    const std::lock_guard guard{shared_->mutex};
    move_to(detail::to_duration(time));
  }

  /// Blocks until another thread has moved the clock to `deadline` or past it.
  void sleep_until(time_point deadline) const {
    std::unique_lock guard{shared_->mutex};
    shared_->moved.wait(guard, [&] { return now() >= deadline; });
  }

  template <class Rep, class Period>
  void sleep_for(std::chrono::duration<Rep, Period> length) const {
    sleep_until(time_point{after(detail::to_duration(length))});
  }

 private:
  struct Shared {
    std::atomic<Duration> time{};
    std::mutex mutex;
    std::condition_variable moved;
  };

  [[nodiscard]] Duration after(Duration length) const noexcept {
    return detail::saturating_add(now().time_since_epoch(), length);
  }

  void move_to(Duration time) noexcept {
    shared_->time.store(time, std::memory_order_release);
    shared_->moved.notify_all();
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace sluice
