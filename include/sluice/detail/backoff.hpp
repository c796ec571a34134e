#pragma once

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
#elif defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` does nothing on most cores
#endif
}

/// A short, bounded, growing pause after a lost race. It lets the winner keep the cache line for a
/// few calls, where otherwise the line would travel with every one.
class Backoff {
 public:
  void pause() noexcept {
    for (unsigned spin = 0; spin < spins_; ++spin) {
      relax_processor();
    }
    if (spins_ < longest) spins_ *= 2;
  }

 private:
  static constexpr unsigned longest = 128;

  unsigned spins_ = 32;
};

}  // namespace sluice::detail
