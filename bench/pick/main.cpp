#include <iostream>

#include "pick/run.hpp"

int main(int argc, char** argv) {
  return sluice::pick::run({argv + 1, argv + argc}, std::cout, std::cerr);
}
