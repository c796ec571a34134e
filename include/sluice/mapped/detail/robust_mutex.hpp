#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <ctime>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/mapped/detail/posix_file.hpp>

namespace sluice::detail {

/// Keeps the stores before it ahead of those after it, as seen by whoever takes over from a process
/// that was killed between them. A kill is a signal, so only the compiler could reorder them.
inline void order_stores() noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

/// A mutex in the file, which passes to the next process if its holder dies.
struct RobustMutex {
  /// Processes can share a mutex only if their C libraries lay it out alike.
#if defined(__GLIBC__)
  static constexpr std::uint32_t kind = 0x100 + sizeof(pthread_mutex_t);
#else
  static constexpr std::uint32_t kind = sizeof(pthread_mutex_t);
#endif

  alignas(8) std::array<std::byte, 48> bytes;
  /// Set when a holder has died. Whoever mends what the mutex guards clears it.
  std::uint32_t needs_recovery;
  /// What the holder is in the middle of, for whoever must finish it; 0 for nothing. It lies here
  /// because the holder already has this cache line.
  std::uint32_t unfinished;

  static_assert(sizeof(pthread_mutex_t) <= sizeof bytes);

  [[nodiscard]] pthread_mutex_t* native() noexcept {
    return reinterpret_cast<pthread_mutex_t*>(bytes.data());
  }

  /// Only for a process that has the mutex to itself. A holder from before a reboot is never
  /// reported as dead, so what it guards is taken to need recovery.
  void initialize(const PosixFile& file) {
    pthread_mutexattr_t attributes{};
    ::pthread_mutexattr_init(&attributes);
    ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    const int error = ::pthread_mutex_init(native(), &attributes);
    ::pthread_mutexattr_destroy(&attributes);
    if (error != 0) file.fail("make a robust mutex in", error);
    needs_recovery = 1;
  }
};

class RobustLock {
 public:
  SLUICE_INLINE RobustLock(RobustMutex& mutex, const PosixFile& file) : mutex_{mutex} {
    if (const int result = ::pthread_mutex_trylock(mutex.native()); result != 0) [[unlikely]] {
      lock_slowly(result, file);
    }
  }

  RobustLock(const RobustLock&) = delete;
  RobustLock& operator=(const RobustLock&) = delete;
  ~RobustLock() { ::pthread_mutex_unlock(mutex_.native()); }

 private:
  SLUICE_NOINLINE void lock_slowly(int result, const PosixFile& file) {
    for (Backoff backoff; result == EBUSY && !backoff.is_at_longest();) {
      backoff.pause();
      result = ::pthread_mutex_trylock(mutex_.native());
    }
    // A waiter that is killed just as it is woken takes the wake-up with it, so nobody sleeps long.
    while (result == EBUSY || result == ETIMEDOUT) {
      const timespec deadline = in_ten_milliseconds();
      result = ::pthread_mutex_timedlock(mutex_.native(), &deadline);
    }
    if (result == EOWNERDEAD) {
      mutex_.needs_recovery = 1;
      result = ::pthread_mutex_consistent(mutex_.native());
    }
    if (result != 0) file.fail("take a lock in", result);
  }

  static timespec in_ten_milliseconds() noexcept {
    constexpr long second = 1'000'000'000;
    timespec time{};
    ::clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += second / 100;
    time.tv_sec += time.tv_nsec / second;
    time.tv_nsec %= second;
    return time;
  }

  RobustMutex& mutex_;
};

}  // namespace sluice::detail
