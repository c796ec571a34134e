#pragma once

#include <cstddef>

#if defined(__linux__)
#include <sched.h>
#endif

namespace sluice::bench {

/// Deals the threads out over the cores. A scheduler may else leave two short-lived ones on one
/// core, where they never meet.
inline void pin_to_core([[maybe_unused]] unsigned index) {
#if defined(__linux__)
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  unsigned to_skip = index % static_cast<unsigned>(CPU_COUNT(&cores));
  std::size_t core = 0;
  while (!CPU_ISSET(core, &cores) || to_skip-- > 0) {
    ++core;
  }
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
#endif
}

}  // namespace sluice::bench
