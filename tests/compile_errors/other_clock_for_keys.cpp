// Expected error: this limiter's type names another clock

#include <sluice/sluice.hpp>

void other_clock_for_keys(sluice::Rate rate, const sluice::ManualClock& clock) {
#ifdef MISTAKE
  using Limiter = sluice::KeyedLimiter<int, sluice::FixedWindow>;
#else
  using Limiter = sluice::KeyedLimiter<int, sluice::FixedWindow, sluice::ManualClock>;
#endif
  Limiter limiter{rate, {.max_keys = 100}, clock};
  static_cast<void>(limiter.allow(7));
}
