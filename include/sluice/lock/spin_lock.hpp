#pragma once

#include <atomic>
#include <thread>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>

namespace sluice {

/// Cheaper than `Mutex` while there are no more busy threads than cores. A waiter spins, and yields
/// its core only once the holder seems to have lost its own.
class SpinLock {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]] {
      wait_and_lock();
    }
  }

  // Acquire pairs with the release in unlock: a holder sees all that the last one wrote.
  [[nodiscard]] bool try_lock() noexcept {
    return !held_.exchange(true, std::memory_order_acquire);
  }

  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  static constexpr unsigned pauses_before_yield = 64;

  SLUICE_NOINLINE void wait_and_lock() noexcept {
    detail::Backoff backoff;
    // Relaxed: the load only says when try_lock is worth its write.
    for (unsigned pauses = 0; held_.load(std::memory_order_relaxed) || !try_lock(); ++pauses) {
      if (pauses < pauses_before_yield) {
        backoff.pause();
      } else {
        std::this_thread::yield();
      }
    }
  }

  std::atomic<bool> held_{false};
};

}  // namespace sluice
