// Expected error: charge needs an algorithm with charge

#include <sluice/sluice.hpp>

struct WithoutCharge : sluice::FixedWindow {
  void charge() = delete;
};

void algorithm_without_charge(sluice::RateLimiter<WithoutCharge>& limiter) {
#ifdef MISTAKE
  limiter.charge(5);
#else
  static_cast<void>(limiter.try_acquire_up_to(5));
#endif
}
