// Expected error: permits need an algorithm with charge

#include <sluice/sluice.hpp>

struct WithoutRefund : sluice::FixedWindow {
  void refund() = delete;
};

void algorithm_without_refund(sluice::KeyedLimiter<int, WithoutRefund>& limiter) {
#ifdef MISTAKE
  limiter.try_reserve(7, 5).settle(3);
#else
  limiter.charge(7, 3);
#endif
}
