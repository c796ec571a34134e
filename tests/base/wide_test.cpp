#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include <sluice/base/wide.hpp>

namespace sluice::detail {
namespace {

__extension__ using Native = unsigned __int128;

constexpr std::uint64_t largest_word = std::numeric_limits<std::uint64_t>::max();
constexpr std::int64_t largest_quotient = std::numeric_limits<std::int64_t>::max();

PortableWide portable(Native value) {
  return {static_cast<std::uint64_t>(value >> 64), static_cast<std::uint64_t>(value)};
}

// Those at which a carry begins, and seeded ones of several lengths.
std::vector<std::uint64_t> words() {
  std::vector<std::uint64_t> all{
      0,           1, 3, 0xffff'ffff, 0x1'0000'0000, largest_word >> 1, (largest_word >> 1) + 1,
      largest_word};
  std::mt19937_64 engine{1};
  for (const int shift : {0, 0, 0, 1, 1, 14, 31, 33}) {
    all.push_back(engine() >> shift);
  }
  return all;
}

std::vector<Native> wide_values() {
  std::vector<Native> all;
  for (const std::uint64_t high : words()) {
    for (const std::uint64_t low : words()) {
      all.push_back(Native{high} << 64 | low);
    }
  }
  return all;
}

TEST(PortableWide, AddsSubtractsAndComparesAsTheCompilersTypeDoes) {
  const std::vector<Native> values = wide_values();
  for (const Native left : values) {
    for (const Native right : values) {
      ASSERT_EQ(portable(left) + portable(right), portable(left + right));
      ASSERT_EQ(portable(left) - portable(right), portable(left - right));
      ASSERT_EQ(portable(left) < portable(right), left < right);
      ASSERT_EQ(portable(left) == portable(right), left == right);
    }
  }
}

TEST(PortableWide, MultipliesDividesAndNarrowsAsTheCompilersTypeDoes) {
  for (const Native value : wide_values()) {
    ASSERT_EQ(static_cast<std::uint64_t>(portable(value)), static_cast<std::uint64_t>(value));
    for (const std::uint64_t word : words()) {
      ASSERT_EQ(portable(value) * word, portable(value * word));
      if (word == 0 || word > largest_word >> 1) continue;
      ASSERT_EQ(portable(value) / word, portable(value / word));
    }
  }
}

TEST(PortableWide, ShiftsAsTheCompilersTypeDoes) {
  for (const Native value : wide_values()) {
    for (const int bits : {1, 32, 63, 64}) {
      ASSERT_EQ(portable(value) >> bits, portable(value >> bits));
    }
  }
}

TEST(Wide, QuotientsRoundTheWayTheySayAndSaturate) {
  const Wide product = multiply(1'000'000'000'000'000, 1'000'000'000);
  EXPECT_EQ(divide_down(product, 3'000'000), 333'333'333'333'333'333);
  EXPECT_EQ(divide_up(product, 3'000'000), 333'333'333'333'333'334);
  EXPECT_EQ(divide_up(product, 1'000'000), 1'000'000'000'000'000'000);
  EXPECT_EQ(divide_down(product, 1), largest_quotient);
  EXPECT_EQ(divide_up(product, 100'000), largest_quotient);
}

}  // namespace
}  // namespace sluice::detail
