// Five calls a minute: the first five are admitted, and the next is told when to come back.

#include <sluice/sluice.hpp>

#include <chrono>
#include <cstdlib>
#include <iostream>

using namespace std::chrono_literals;

int main() {
  sluice::RateLimiter limiter{sluice::Rate{5, 1min}};

  // allow() gives the verdict alone.
  int served = 0;
  for (int request = 0; request < 8; ++request) {
    if (limiter.allow()) ++served;
  }
  std::cout << "served " << served << " of 8 requests\n";

  // try_acquire() also says why, and when to retry.
  const sluice::Decision decision = limiter.try_acquire();
  if (!decision) {
    std::cout << "denied (" << sluice::to_string(decision.reason) << "), retry in "
              << std::chrono::ceil<std::chrono::seconds>(decision.retry_after).count() << " s\n";
  }

  return served == 5 && !decision ? EXIT_SUCCESS : EXIT_FAILURE;
}
