// Expected advice: Write Rate{100, 1s} in their place

#include <sluice/sluice.hpp>

#include <chrono>

void limit_without_rate(std::chrono::seconds window) {
#ifdef MISTAKE
  sluice::RateLimiter limiter{100, window};
#else
  sluice::RateLimiter limiter{sluice::Rate{100, window}};
#endif
  static_cast<void>(limiter.rule());
}
