// Expected error: Give it a named one, not a temporary

#include <sluice/sluice.hpp>

void temporary_for_throttle(sluice::Rate rate) {
#ifdef MISTAKE
  sluice::Throttle throttle{sluice::RateLimiter<sluice::FixedWindow>{rate}};
#else
  sluice::RateLimiter<sluice::FixedWindow> limiter{rate};
  sluice::Throttle throttle{limiter};
#endif
  static_cast<void>(throttle.acquire());
}
