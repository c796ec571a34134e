#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::bench {

/// Client number `client` as a 64-bit key.
struct IntegerKey {
  using Stored = std::uint64_t;

  explicit IntegerKey(std::size_t client) : value{client * 0x2545'f491'4f6c'dd1d} {}
  [[nodiscard]] std::uint64_t view() const { return value; }

  std::uint64_t value;
};

/// Client number `client` as an IPv4 address in text.
struct StringKey {
  using Stored = std::string;

  explicit StringKey(std::size_t client) {
    const auto bits = static_cast<std::uint32_t>(client * 2'654'435'761);
    const int length = std::snprintf(text.data(), text.size(), "%u.%u.%u.%u", bits >> 24,
                                     bits >> 16 & 255, bits >> 8 & 255, bits & 255);
    text.back() = static_cast<char>(length);
  }
  [[nodiscard]] std::string_view view() const {
    return {text.data(), static_cast<std::size_t>(text.back())};
  }

  std::array<char, 16> text{};
};

enum class Spread { uniform, zipf, flood };

/// The keys of many calls, made ahead and laid out in order, so that choosing one costs nothing.
/// Under Zipf the client of rank r calls 1/r as often as the first. A flood is all strangers.
template <class K>
std::vector<K> key_traffic(Spread spread, std::size_t clients, std::size_t calls,
                           std::size_t first_client = 0) {
  std::mt19937_64 random{1};
  std::uniform_real_distribution<double> unit;
  const auto count = static_cast<double>(clients);
  std::vector<K> keys;
  keys.reserve(calls);
  for (std::size_t call = 0; call < calls; ++call) {
    const double drawn =
        spread == Spread::zipf ? std::pow(count, unit(random)) - 1 : count * unit(random);
    keys.emplace_back(spread == Spread::flood ? clients + call
                                              : first_client + static_cast<std::size_t>(drawn));
  }
  return keys;
}

}  // namespace sluice::bench
