#pragma once

#include <atomic>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/lock/atomic_of.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The time before which a locked limit denies every cost, so that such a denial needs no lock.
///
/// It is written only under the lock: set by a denial, and cleared by every other change before the
/// lock is released. A reader loads it *before* it reads the clock. So at that load the time was no
/// later than the reading and the limit was spent, and the denial takes effect there.
///
/// Relaxed order serves. It guards no other memory, and a call that starts after a refund has
/// returned sees that refund's store or a later one.
template <class L, bool can_step_back>
class alignas(cache_line) DeniedUntil {
 public:
  template <class ReadClock>
  [[nodiscard]] SLUICE_INLINE bool denies(ReadClock read_clock) const {
    const Duration end = end_.load(std::memory_order_relaxed);
    if (end == Duration::min()) return false;
    const Duration reading = read_clock();
    // Only a caller that holds the lock can follow a clock that was set back.
    return reading < end &&
           !(can_step_back && is_set_back(latest_.load(std::memory_order_relaxed), reading));
  }

  /// `latest` is what the clock read at the limit's last change.
  void set(Duration end, Duration latest) noexcept {
    latest_.store(latest, std::memory_order_relaxed);
    end_.store(end, std::memory_order_relaxed);
  }

  /// Every call reads this cache line, so it is written only if it changes.
  SLUICE_INLINE void clear() noexcept {
    if (end_.load(std::memory_order_relaxed) == Duration::min()) return;
    end_.store(Duration::min(), std::memory_order_relaxed);
  }

 private:
  AtomicOf<L, Duration> end_{Duration::min()};
  std::atomic<Duration> latest_{Duration::min()};
};

/// In its place where there is no lock to spare, or where the clock may only be read under it.
struct NoDeniedUntil {
  static constexpr void clear() noexcept {}
};

}  // namespace sluice::detail
