// Expected advice: for 0.5 a second write Rate{1, 2s}

#include <sluice/sluice.hpp>

#include <chrono>

void fractional_limit() {
#ifdef MISTAKE
  static_cast<void>(sluice::Rate{0.5, std::chrono::seconds{1}});
#else
  static_cast<void>(sluice::Rate{1, std::chrono::seconds{2}});
#endif
}
