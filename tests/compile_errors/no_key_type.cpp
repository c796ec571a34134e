// Expected advice: Write KeyedLimiter<std::string>

#include <sluice/sluice.hpp>

void no_key_type(sluice::Rate rate) {
#ifdef MISTAKE
  sluice::KeyedLimiter limiter{rate};
#else
  sluice::KeyedLimiter<int> limiter{rate};
#endif
  static_cast<void>(limiter.rule());
}
