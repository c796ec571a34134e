// Expected error: a KeyedLimiter owns its keys

#include <sluice/sluice.hpp>

#include <string>
#include <string_view>

void string_view_key(sluice::Rate rate) {
#ifdef MISTAKE
  sluice::KeyedLimiter<std::string_view, sluice::FixedWindow> limiter{rate};
#else
  sluice::KeyedLimiter<std::string, sluice::FixedWindow> limiter{rate};
#endif
  static_cast<void>(limiter.allow("key"));
}
