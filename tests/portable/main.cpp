// Checks real values through the whole core, with the standard library alone.

#include <cstdio>
#include <cstdlib>

#include <sluice/sluice.hpp>

#include "portable/check.hpp"

int main() {
  using namespace sluice::portable;
  check_algorithms();
  check_calendar();
  check_keys();
  check_all_of();
  check_clocks();
  check_threads();
  check_concurrency();
  check_upstream();
  check_http();
  std::printf("%d checks, %d failed; Atomic: %s; Throttle: %s\n", tally.checks, tally.failures,
              sluice::Atomic::is_supported ? "yes" : "no", SLUICE_HAS_THROTTLE ? "yes" : "no");
  return tally.failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
