// Expected error: Costs<2>

#include <sluice/sluice.hpp>

void no_costs(
    sluice::RateLimiter<sluice::AllOf<sluice::FixedWindow, sluice::FixedWindow>>& limiter) {
#ifdef MISTAKE
  static_cast<void>(limiter.allow_n({}));
#else
  static_cast<void>(limiter.allow_n({0, 0}));
#endif
}
