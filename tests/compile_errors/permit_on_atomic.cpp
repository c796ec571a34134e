// Expected error: permits cannot be lock-free

#include <sluice/sluice.hpp>

void permit_on_atomic(sluice::Rate rate) {
#ifdef MISTAKE
  sluice::RateLimiter<sluice::FixedWindow, sluice::SteadyClock, sluice::Atomic> limiter{rate};
#else
  sluice::RateLimiter<sluice::FixedWindow, sluice::SteadyClock, sluice::Mutex> limiter{rate};
#endif
  limiter.try_reserve(5).settle(3);
}
