// Expected error: a table of keys cannot be lock-free

#include <sluice/sluice.hpp>

void keys_on_atomic(sluice::Rate rate) {
#ifdef MISTAKE
  using Lock = sluice::Atomic;
#else
  using Lock = sluice::Mutex;
#endif
  sluice::KeyedLimiter<int, sluice::FixedWindow, sluice::SteadyClock, Lock> limiter{rate};
  static_cast<void>(limiter.allow(7));
}
