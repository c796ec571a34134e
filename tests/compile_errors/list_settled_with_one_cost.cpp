// Expected error: settle a permit as it was reserved

#include <sluice/sluice.hpp>

void list_settled_with_one_cost(
    sluice::RateLimiter<sluice::AllOf<sluice::FixedWindow, sluice::FixedWindow>>& limiter) {
#ifdef MISTAKE
  limiter.try_reserve({1, 500}).settle(300);
#else
  limiter.try_reserve({1, 500}).settle({1, 300});
#endif
}
