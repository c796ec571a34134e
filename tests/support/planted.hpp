#pragma once

#include <cstdlib>
#include <string>
#include <type_traits>

// The switch that scripts/plant-bugs puts each bug behind. Only its copy of the tree includes this.
namespace planted {

inline int chosen() {
  static const int number = [] {
    const char* text = std::getenv("SLUICE_PLANTED_BUG");  // NOLINT(concurrency-mt-unsafe)
    return text == nullptr ? 0 : std::stoi(text);
  }();
  return number;
}

constexpr bool is_on(int number) {
  return !std::is_constant_evaluated() && chosen() == number;
}

}  // namespace planted
