// Expected advice: Write Rate{100, 1s} in their place

#include <sluice/sluice.hpp>

#include <chrono>

void limit_without_rate_for_keys(std::chrono::seconds window) {
#ifdef MISTAKE
  sluice::KeyedLimiter<int> limiter{100, window, {.max_keys = 10}};
#else
  sluice::KeyedLimiter<int> limiter{sluice::Rate{100, window}, {.max_keys = 10}};
#endif
  static_cast<void>(limiter.rule());
}
