// Expected error: Costs<2>

#include <sluice/sluice.hpp>

void too_many_costs(
    sluice::RateLimiter<sluice::AllOf<sluice::FixedWindow, sluice::FixedWindow>>& limiter) {
#ifdef MISTAKE
  static_cast<void>(limiter.allow_n({1, 500, 20}));
#else
  static_cast<void>(limiter.allow_n({1, 500}));
#endif
}
