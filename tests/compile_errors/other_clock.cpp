// Expected error: this limiter's type names another clock

#include <sluice/sluice.hpp>

void other_clock(sluice::Rate rate, const sluice::ManualClock& clock) {
#ifdef MISTAKE
  sluice::RateLimiter<sluice::FixedWindow> limiter{rate, clock};
#else
  sluice::RateLimiter<sluice::FixedWindow, sluice::ManualClock> limiter{rate, clock};
#endif
  static_cast<void>(limiter.allow());
}
