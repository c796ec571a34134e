#include <gtest/gtest.h>

#include <sluice/base/atomic_word.hpp>

// An emulated aarch64 may not claim atomic pair loads, and then no other test runs their assembly.
// The linker sends this program's getauxval here, which one thread alone can afford.
unsigned long claim_every_feature(unsigned long type) asm("__wrap_getauxval");
unsigned long claim_every_feature(unsigned long /*type*/) {
  return ~0UL;
}

namespace sluice::detail {
namespace {

TEST(PairLoad, SeesBothHalvesOfTheLastExchange) {
  Bits word{1, 2};
  Bits seen;
  ASSERT_TRUE(try_load_bits(word, seen));
  EXPECT_EQ(seen, (Bits{1, 2}));
  ASSERT_TRUE(exchange_bits(word, seen, {~0ULL, 1ULL << 63}));
  ASSERT_TRUE(try_load_bits(word, seen));
  EXPECT_EQ(seen, (Bits{~0ULL, 1ULL << 63}));
}

TEST(PairLoad, AnExchangeFailsIfEitherHalfDiffers) {
  for (Bits expected : {Bits{1, 9}, Bits{9, 2}}) {
    Bits word{1, 2};
    EXPECT_FALSE(exchange_bits(word, expected, {3, 4}));
    EXPECT_EQ(expected, (Bits{1, 2}));
    EXPECT_EQ(word, (Bits{1, 2}));
  }
}

}  // namespace
}  // namespace sluice::detail
