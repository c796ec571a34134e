// Expected error: put it last in try_acquire_all

#include <sluice/sluice.hpp>

void atomic_not_last(
    sluice::RateLimiter<sluice::FixedWindow, sluice::SteadyClock, sluice::Atomic>& lock_free,
    sluice::RateLimiter<sluice::FixedWindow>& locked) {
#ifdef MISTAKE
  static_cast<void>(sluice::try_acquire_all(1, lock_free, locked));
#else
  static_cast<void>(sluice::try_acquire_all(1, locked, lock_free));
#endif
}
