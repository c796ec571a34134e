// Expected error: charge cannot be lock-free

#include <sluice/sluice.hpp>

void charge_on_atomic_ring(sluice::Rate rate) {
#ifdef MISTAKE
  sluice::RateLimiter<sluice::RingWindow, sluice::SteadyClock, sluice::Atomic> limiter{rate};
#else
  sluice::RateLimiter<sluice::RingWindow, sluice::SteadyClock, sluice::Mutex> limiter{rate};
#endif
  limiter.charge(5);
}
