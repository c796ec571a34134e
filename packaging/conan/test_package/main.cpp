#include <sluice/rate_limiter.hpp>

#include <cstdlib>

int main() {
  sluice::RateLimiter limiter{sluice::Rate::parse("1/h")};
  const bool first = limiter.allow();
  const bool second = limiter.allow();
  return first && !second ? EXIT_SUCCESS : EXIT_FAILURE;
}
