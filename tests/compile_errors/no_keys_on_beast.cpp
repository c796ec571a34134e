// Expected error: a middleware needs a keyed limiter

#include <sluice/beast.hpp>
#include <sluice/sluice.hpp>

void no_keys_on_beast(sluice::Rate rate) {
#ifdef MISTAKE
  sluice::RateLimiter limiter{rate};
#else
  sluice::KeyedLimiter<std::string> limiter{rate};
#endif
  const sluice::http::BeastMiddleware limit{limiter};
}
