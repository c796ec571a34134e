// Expected error: this clock returns a duration. Return a time_point

#include <sluice/sluice.hpp>

#include <chrono>

void clock_of_durations() {
#ifdef MISTAKE
  const auto clock = [] { return std::chrono::seconds{5}; };
#else
  const auto clock = [] { return std::chrono::sys_seconds{std::chrono::seconds{5}}; };
#endif
  sluice::RateLimiter limiter{sluice::TokenBucket{sluice::Rate{1, std::chrono::seconds{1}}}, clock};
  static_cast<void>(limiter.allow());
}
