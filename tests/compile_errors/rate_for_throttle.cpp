// Expected advice: Write RateLimiter limiter{Rate{100, 1s}}; Throttle throttle{limiter};

#include <sluice/sluice.hpp>

void rate_for_throttle(sluice::Rate rate) {
#ifdef MISTAKE
  sluice::Throttle throttle{rate};
#else
  sluice::RateLimiter limiter{rate};
  sluice::Throttle throttle{limiter};
#endif
}
