// Expected error: a clock has a now() that returns a time_point

#include <sluice/sluice.hpp>

#include <chrono>

void not_a_clock(sluice::Rate rate) {
#ifdef MISTAKE
  using Clock = std::chrono::steady_clock::time_point;
#else
  using Clock = std::chrono::steady_clock;
#endif
  sluice::RateLimiter<sluice::FixedWindow, Clock> limiter{rate};
  static_cast<void>(limiter.allow());
}
