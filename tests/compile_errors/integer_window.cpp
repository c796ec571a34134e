// Expected error: a length of time needs a unit

#include <sluice/sluice.hpp>

#include <chrono>

void integer_window() {
#ifdef MISTAKE
  static_cast<void>(sluice::Rate{100, 60});
#else
  static_cast<void>(sluice::Rate{100, std::chrono::seconds{60}});
#endif
}
