// Expected error: Costs<3>

#include <sluice/sluice.hpp>

void too_few_costs(sluice::RateLimiter<sluice::AllOf<sluice::FixedWindow, sluice::FixedWindow,
                                                     sluice::FixedWindow>>& limiter) {
#ifdef MISTAKE
  static_cast<void>(limiter.allow_n({1, 500}));
#else
  static_cast<void>(limiter.allow_n({1, 500, 20}));
#endif
}
