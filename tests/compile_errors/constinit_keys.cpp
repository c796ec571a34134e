// Expected error: remove_constinit_and_make_it_a_local_static

#include <sluice/sluice.hpp>

#include <chrono>

void constinit_keys() {
  constexpr sluice::Rate rate{10, std::chrono::seconds{1}};
#ifdef MISTAKE
  static constinit sluice::KeyedLimiter<int> limiter{rate};
#else
  static sluice::KeyedLimiter<int> limiter{rate};
#endif
  static_cast<void>(limiter.rule());
}
