// Runs each piece of inline assembly, for builds with other compiler flags.

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <type_traits>

// With clang and -fms-extensions, this takes the branch that clang-cl takes. <intrin.h> does not
// compile outside Windows, so it is kept out by its guard.
#ifdef AS_CLANG_CL
#undef __GNUC__
#define _MSC_VER 1930
#define __INTRIN_H
#endif

#include <sluice/base/atomic_word.hpp>
#include <sluice/base/wide.hpp>

int main(int count, char** /*arguments*/) {
  using sluice::detail::Bits;
  const auto one = static_cast<std::uint64_t>(count);
  Bits word{1, 2};
  Bits expected{one, 2};
  Bits seen;
  const bool is_exchanged = exchange_bits(word, expected, {3, 4}) && word == Bits{3, 4};
  const bool is_refused = !exchange_bits(word, expected, {5, 6}) && expected == Bits{3, 4};
  const bool is_loaded = !try_load_bits(word, seen) || seen == Bits{3, 4};
  const auto product = sluice::detail::multiply(one << 62, 1000);
  const bool is_divided = sluice::detail::divide_down(product, one << 60) == 4000;
  return is_exchanged && is_refused && is_loaded && is_divided ? EXIT_SUCCESS : EXIT_FAILURE;
}
