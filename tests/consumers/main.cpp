// A user's program. It uses Atomic, which must link with no flag and no libatomic.

#include <sluice/sluice.hpp>

#include <chrono>
#include <cstdlib>

int main() {
  const sluice::Rate rate{1, std::chrono::hours{1}};
  sluice::RateLimiter<sluice::RingWindow, sluice::SteadyClock, sluice::Atomic> limiter{rate};
  const bool first = limiter.allow();
  const bool second = limiter.allow();
  return first && !second ? EXIT_SUCCESS : EXIT_FAILURE;
}
