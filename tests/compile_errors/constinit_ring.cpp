// Expected error: remove_constinit_and_make_it_a_local_static

#include <sluice/sluice.hpp>

#include <chrono>

void constinit_ring() {
  constexpr sluice::Rate rate{10, std::chrono::seconds{1}};
#ifdef MISTAKE
  static constinit sluice::RateLimiter<> limiter{rate};
#else
  static sluice::RateLimiter<> limiter{rate};
#endif
  static_cast<void>(limiter.rule());
}
