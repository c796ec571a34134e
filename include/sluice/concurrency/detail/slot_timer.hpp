#pragma once

#include <atomic>
#include <mutex>

#include <sluice/base/exceptions.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/concurrency/adaptive.hpp>
#include <sluice/concurrency/detail/limit_controller.hpp>
#include <sluice/concurrency/slot.hpp>
#include <sluice/lock/mutex.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Times the slots of an adaptive limiter, and moves its limit as the controller says. Its atomics
/// are relaxed, since they order nothing.
class SlotTimer {
 public:
  SlotTimer(const Adaptive& bounds, const AnyClock& clock, std::atomic<Cost>& limit) noexcept
      : clock_{&clock}, limit_{&limit}, most_{bounds.max}, controller_{bounds} {
    publish();
  }

  [[nodiscard]] Cost most() const noexcept { return most_.load(std::memory_order_relaxed); }

  /// Whether the bounds leave nothing to find. No slot is then timed.
  [[nodiscard]] bool is_fixed() const noexcept { return is_fixed_.load(std::memory_order_relaxed); }

  /// A clock that throws loses only this call's time.
  [[nodiscard]] Duration now() const noexcept {
    Duration time = untimed;
    if (!is_fixed()) try_quietly([&] { time = clock_->now().time_since_epoch(); });
    return time;
  }

  void note_denial() noexcept {
    if (!has_denied_.load(std::memory_order_relaxed))
      has_denied_.store(true, std::memory_order_relaxed);
  }

  void note_end(const SlotUse& use, Cost in_flight) noexcept {
    if (use.started == untimed) return;
    const Duration end = now();
    if (end == untimed || end < use.started) return;
    const std::lock_guard guard{mutex_};
    const bool has_denied = has_denied_.load(std::memory_order_relaxed);
    if (has_denied) has_denied_.store(false, std::memory_order_relaxed);
    const auto latency = static_cast<double>(saturating_subtract(end, use.started).count());
    if (controller_.record({static_cast<double>(use.started.count()), latency,
                            static_cast<double>(use.units), static_cast<double>(in_flight),
                            use.is_overloaded, has_denied}))
      publish();
  }

  void set_limit(Cost limit) {
    const std::lock_guard guard{mutex_};
    controller_.go_on_from(static_cast<double>(limit));
    publish();
  }

  /// It learns afresh, from the present size.
  void set_bounds(const Adaptive& bounds) {
    const std::lock_guard guard{mutex_};
    controller_ = LimitController{bounds, static_cast<double>(controller_.limit())};
    most_.store(bounds.max, std::memory_order_relaxed);
    is_fixed_.store(bounds.min == bounds.max, std::memory_order_relaxed);
    publish();
  }

 private:
  void publish() noexcept { limit_->store(controller_.limit(), std::memory_order_relaxed); }

  const AnyClock* clock_;
  std::atomic<Cost>* limit_;
  std::atomic<Cost> most_;
  std::atomic<bool> is_fixed_{false};
  std::atomic<bool> has_denied_{false};
  Mutex mutex_;
  LimitController controller_;
};

}  // namespace sluice::detail
