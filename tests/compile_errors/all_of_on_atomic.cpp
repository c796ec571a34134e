// Expected error: AllOf cannot be lock-free

#include <sluice/sluice.hpp>

void all_of_on_atomic(sluice::Rate rate) {
#ifdef MISTAKE
  using Lock = sluice::Atomic;
#else
  using Lock = sluice::Mutex;
#endif
  using Both = sluice::AllOf<sluice::FixedWindow, sluice::FixedWindow>;
  sluice::RateLimiter<Both, sluice::SteadyClock, Lock> limiter{Both{rate, rate}};
  static_cast<void>(limiter.allow());
}
