// Expected error: a middleware needs a keyed limiter

#include <sluice/httplib.hpp>
#include <sluice/sluice.hpp>

void no_keys_on_httplib(sluice::Rate rate) {
#ifdef MISTAKE
  sluice::RateLimiter limiter{rate};
#else
  sluice::KeyedLimiter<std::string> limiter{rate};
#endif
  const sluice::http::HttplibMiddleware limit{limiter};
}
