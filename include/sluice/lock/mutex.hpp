#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>

namespace sluice {

/// The default lock. A limiter holds it for some tens of nanoseconds, far less than it takes to put
/// a thread to sleep. So a thread that finds it taken spins for a few microseconds first.
///
/// Unlocking wakes nobody, because to learn of sleepers would cost as much again as locking does.
/// They sleep in a queue, and the first of them looks at the lock between naps.
class Mutex {
 public:
  SLUICE_INLINE void lock() {
    if (is_claimed_.load(std::memory_order_relaxed) || !try_lock()) [[unlikely]] {
      wait_and_lock();
    }
  }

  [[nodiscard]] SLUICE_INLINE bool try_lock() noexcept {
    // Acquire pairs with the release in unlock: this holder sees all that the last one wrote.
    return !is_held_.load(std::memory_order_relaxed) &&
           !is_held_.exchange(true, std::memory_order_acquire);
  }

  void unlock() noexcept { is_held_.store(false, std::memory_order_release); }

  /// The answer may be out of date at once. It serves a caller that holds something which the next
  /// holder of this lock will have to wait for.
  [[nodiscard]] bool is_held() const noexcept { return is_held_.load(std::memory_order_acquire); }

 private:
  static constexpr unsigned shortest_pause = 8;
  static constexpr unsigned longest_pause = 64;
  static constexpr unsigned tries_with_claim = 16;
  static constexpr std::chrono::microseconds nap{20};

  /// The pauses let the holder make a run of calls while the state stays in its cache.
  SLUICE_NOINLINE void wait_and_lock() {
    for (unsigned pause = shortest_pause; pause <= longest_pause; pause *= 2) {
      detail::relax_processor(pause);
      if (!is_claimed_.load(std::memory_order_relaxed) && try_lock()) return;
    }
    if (try_lock_with_claim()) return;
    const std::lock_guard first_in_queue{queue_};
    while (!try_lock_with_claim()) {
      std::this_thread::sleep_for(nap);
    }
  }

  /// A busy holder locks again at once, and would starve this thread. So it claims the next turn.
  bool try_lock_with_claim() noexcept {
    is_claimed_.store(true, std::memory_order_relaxed);
    bool is_locked = false;
    for (unsigned tries = 0; tries < tries_with_claim && !is_locked; ++tries) {
      detail::relax_processor(2);
      is_locked = try_lock();
    }
    is_claimed_.store(false, std::memory_order_relaxed);
    return is_locked;
  }

  std::atomic<bool> is_held_{false};
  /// Relaxed throughout: it only makes others pause, and `is_held_` alone excludes.
  std::atomic<bool> is_claimed_{false};
  std::mutex queue_;
};

}  // namespace sluice
