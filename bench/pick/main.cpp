#include <csignal>
#include <iostream>

#include "pick/run.hpp"

int main(int argc, char** argv) {
#ifdef SIGXFSZ
  // A write past the limit on file sizes then fails as any other does, and is cleaned up after.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
#endif
  return sluice::pick::run({argv + 1, argv + argc}, std::cout, std::cerr);
}
