// Expected error: a cost is an integer

#include <sluice/sluice.hpp>

void floating_point_cost(sluice::RateLimiter<sluice::FixedWindow>& limiter) {
#ifdef MISTAKE
  static_cast<void>(limiter.allow_n(2.5));
#else
  static_cast<void>(limiter.allow_n(2));
#endif
}
