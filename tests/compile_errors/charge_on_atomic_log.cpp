// Expected error: charge cannot be lock-free

#include <sluice/sluice.hpp>

void charge_on_atomic_log(sluice::Rate rate) {
#ifdef MISTAKE
  sluice::RateLimiter<sluice::SlidingLog, sluice::SteadyClock, sluice::Atomic> limiter{rate};
#else
  sluice::RateLimiter<sluice::SlidingLog, sluice::SteadyClock, sluice::Mutex> limiter{rate};
#endif
  limiter.charge(5);
}
