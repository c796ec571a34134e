#pragma once

#include <atomic>
#include <cstddef>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Which lease the calling thread prefers. It is only a preference: threads that share one, as they
/// may where shared libraries duplicate these statics, are slower but no less right.
class Lane {
 public:
  [[nodiscard]] static std::size_t current() noexcept {
    if (number() == 0) [[unlikely]] {
      change();
    }
    return number();
  }

  SLUICE_NOINLINE static void change() noexcept {
    static std::atomic<std::size_t> issued{0};
    number() = issued.fetch_add(1, std::memory_order_relaxed) + 1;  // orders nothing
  }

 private:
  static std::size_t& number() noexcept {
    thread_local std::size_t number = 0;
    return number;
  }
};

/// Quota that is already charged to a shared limit. Any thread may `spend` at any time; the other
/// calls are made under the limit's lock.
///
/// Relaxed order serves the count, because it guards no other memory. `grant` releases the start
/// and `spend` acquires it, so who sees a new start cannot spend what was recalled before it.
class alignas(cache_line) Lease {
 public:
  SLUICE_INLINE bool spend(Cost cost, Duration life, Duration now) noexcept {
    if (has_ended(start_.load(std::memory_order_acquire), life, now)) return false;
    Cost left = left_.load(std::memory_order_relaxed);
    while (left >= cost) {
      if (left_.compare_exchange_strong(left, left - cost, std::memory_order_relaxed)) [[likely]] {
        return true;
      }
      Lane::change();  // another thread is here too
    }
    return false;
  }

  /// Empties the lease, and returns what was left if it is still good.
  Cost recall(Duration life, Duration now) noexcept {
    if (left_.load(std::memory_order_relaxed) == 0) return 0;
    const Cost left = left_.exchange(0, std::memory_order_relaxed);
    return has_ended(start_.load(std::memory_order_relaxed), life, now) ? 0 : left;
  }

  /// Puts recalled quota back, with the life that it had.
  void restore(Cost left) noexcept { left_.store(left, std::memory_order_relaxed); }

  /// Fills an empty lease.
  void grant(Cost amount, Duration now) noexcept {
    start_.store(now, std::memory_order_release);
    restore(amount);
  }

 private:
  std::atomic<Duration> start_{};
  std::atomic<Cost> left_{0};
};

}  // namespace sluice::detail
