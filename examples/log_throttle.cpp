// A warning that fires in a loop is printed three times an hour.

#include <sluice/sluice.hpp>

#include <chrono>
#include <cstdlib>
#include <iostream>

using namespace std::chrono_literals;

namespace {

/// Returns whether it printed.
bool warn_of_full_disk() {
  // Built at compile time, never destroyed and lock-free, so any thread may call this at any point
  // of the program's life, before and after main too.
  static constinit sluice::RateLimiter<sluice::FixedWindow, sluice::CoarseClock, sluice::Atomic>
      limiter{sluice::Rate{3, 1h}};

  const sluice::Decision decision = limiter.try_acquire();
  if (!decision) return false;
  std::cout << "the disk is full" << (decision.remaining == 0 ? " (muted for now)\n" : "\n");
  return true;
}

}  // namespace

int main() {
  int printed = 0;
  for (int write = 0; write < 10'000; ++write) {
    if (warn_of_full_disk()) ++printed;
  }
  return printed == 3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
