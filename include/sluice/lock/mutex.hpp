#pragma once

#include <atomic>
#include <mutex>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>

namespace sluice {

/// The default lock. A limiter holds it for some tens of nanoseconds, far less than it takes to put
/// a thread to sleep. So a thread that finds it taken spins for a few microseconds first.
class Mutex {
 public:
  SLUICE_INLINE void lock() {
    if (is_claimed_.load(std::memory_order_relaxed) || !try_lock()) [[unlikely]] {
      wait_and_lock();
    }
  }

  [[nodiscard]] bool try_lock() noexcept { return mutex_.try_lock(); }
  void unlock() noexcept { mutex_.unlock(); }

 private:
  static constexpr unsigned shortest_pause = 8;
  static constexpr unsigned longest_pause = 64;
  static constexpr unsigned tries_with_claim = 16;

  /// The pauses let the holder make a run of calls while the state stays in its cache. But a busy
  /// holder locks again at once, and would starve this thread. So it then claims the next turn.
  SLUICE_NOINLINE void wait_and_lock() {
    for (unsigned pause = shortest_pause; pause <= longest_pause; pause *= 2) {
      detail::relax_processor(pause);
      if (!is_claimed_.load(std::memory_order_relaxed) && try_lock()) return;
    }
    is_claimed_.store(true, std::memory_order_relaxed);
    bool is_locked = false;
    for (unsigned tries = 0; tries < tries_with_claim && !is_locked; ++tries) {
      detail::relax_processor(2);
      is_locked = try_lock();
    }
    is_claimed_.store(false, std::memory_order_relaxed);
    if (!is_locked) mutex_.lock();
  }

  /// Relaxed throughout: it only makes others pause, and the mutex alone excludes.
  std::atomic<bool> is_claimed_{false};
  std::mutex mutex_;
};

}  // namespace sluice
