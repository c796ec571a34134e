// Expected advice: the window needs a unit: write Rate{100, 1s}

#include <sluice/sluice.hpp>

void integer_window() {
#ifdef MISTAKE
  static_cast<void>(sluice::Rate{100, 60});
#else
  static_cast<void>(sluice::Rate{100, std::chrono::seconds{60}});
#endif
}
