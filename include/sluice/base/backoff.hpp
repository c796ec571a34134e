#pragma once

#include <atomic>
#include <cstddef>

#if defined(_MSC_VER)
#include <intrin.h>
#endif

namespace sluice::detail {

/// Data that different threads write lies this far apart.
inline constexpr std::size_t cache_line = 64;

/// Tells the processor that this is a spin, so that it idles for some tens of cycles.
inline void relax_processor() noexcept {
#if defined(_MSC_VER) && (defined(_M_X64) || defined(_M_IX86))
  _mm_pause();
#elif defined(_MSC_VER) && defined(_M_ARM64)
  __isb(_ARM64_BARRIER_SY);
#elif defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` does nothing on most cores
#endif
}

inline void relax_processor(unsigned times) noexcept {
  for (; times > 0; --times) {
    relax_processor();
  }
}

/// A short, bounded, growing pause after a lost race. It lets the winner keep the cache line for a
/// few calls, where otherwise the line would travel with every one.
class Backoff {
 public:
  void pause() noexcept {
    relax_processor(spins_);
    if (!is_at_longest()) spins_ *= 2;
  }

  static void pause_longest() noexcept { relax_processor(longest); }

  [[nodiscard]] bool is_at_longest() const noexcept { return spins_ == longest; }

 private:
  static constexpr unsigned shortest = 32;
  static constexpr unsigned longest = 256;

  unsigned spins_ = shortest;
};

/// Back-off alone can starve a thread, since the winner has the cache lines and wins again. So a
/// thread that keeps losing asks for a turn, and the next winner pauses once in its place. Nobody
/// waits for the asker. It is only a hint, so relaxed order serves.
class FairBackoff {
 public:
  void after_loss(Backoff& backoff) noexcept {
    if (backoff.is_at_longest()) {
      is_wanted_.store(true, std::memory_order_relaxed);
    } else {
      backoff.pause();
    }
  }

  void after_win(const Backoff& backoff) noexcept {
    if (is_wanted_.load(std::memory_order_relaxed)) [[unlikely]] {
      is_wanted_.store(false, std::memory_order_relaxed);
      if (!backoff.is_at_longest()) Backoff::pause_longest();
    }
  }

 private:
  std::atomic<bool> is_wanted_{false};
};

}  // namespace sluice::detail
