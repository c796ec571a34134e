#pragma once

#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/detail/base/duration_text.hpp>
#include <sluice/detail/base/refuse.hpp>
#include <sluice/detail/base/timeline.hpp>
#include <sluice/units.hpp>

// Names, numbers and rules as the script reads them. All of this is part of the stored format.
namespace sluice::detail::wire {

/// Costs and microseconds saturate here, so that the script's sums stay exact.
inline constexpr std::int64_t most = std::int64_t{1} << 51;

/// A whole number as a little-endian double.
inline void put(std::string& bytes, std::int64_t number) {
  auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(number));
  for (std::size_t byte = 0; byte < sizeof bits; ++byte, bits >>= 8) {
    bytes.push_back(static_cast<char>(bits & 0xff));
  }
}

/// What no script of ours returns is read as 0.
inline std::int64_t take(std::string_view& bytes) noexcept {
  std::uint64_t bits = 0;
  for (std::size_t byte = sizeof bits; byte-- > 0;) {
    bits = bits << 8 | static_cast<unsigned char>(bytes[byte]);
  }
  bytes.remove_prefix(sizeof bits);
  const auto number = std::bit_cast<double>(bits);
  return number >= 0 && number <= 0x1p53 ? static_cast<std::int64_t>(number) : 0;
}

/// `prefix:{key}`, and `prefix:{key}:1` and so on for further limits. The braces put those in one
/// cluster slot, so the key's own are escaped, and it is never empty.
inline std::string key_name(std::string_view prefix, std::string_view key, std::size_t limit) {
  std::string name;
  name.reserve(prefix.size() + key.size() + 8);
  name.append(prefix).append(key.empty() ? ":{%" : ":{");
  for (const char letter : key) {
    switch (letter) {
      case '%': name.append("%25"); break;
      case '{': name.append("%7B"); break;
      case '}': name.append("%7D"); break;
      default: name.push_back(letter);
    }
  }
  name.push_back('}');
  if (limit > 0) name.append(":").append(std::to_string(limit));
  return name;
}

inline std::int64_t whole_microseconds(std::string_view name, Duration length) {
  constexpr std::chrono::microseconds unit{1};
  if ((length % unit).count() != 0) {
    refuse(std::string{name}
               .append(" is ")
               .append(duration_text(length))
               .append(", but in Redis it must be a whole number of microseconds"));
  }
  return length / unit;
}

inline void put_rule(std::string& bytes, char algorithm, Rate rate, std::int64_t option,
                     bool flag) {
  bytes.push_back(algorithm);
  put(bytes, rate.limit());
  put(bytes, whole_microseconds("the window", rate.window()));
  put(bytes, option);
  bytes.push_back(flag ? '\1' : '\0');
}

inline void put_rule(std::string& bytes, char algorithm, Rate rate, const WindowOptions& options) {
  const Duration offset = phase(options.offset.get(), rate.window());
  put_rule(bytes, algorithm, rate, whole_microseconds("the offset", offset),
           options.alignment == Alignment::clock);
}

inline void put(std::string& bytes, const FixedWindow& rule) {
  put_rule(bytes, 1, rule.rate(), rule.options());
}

inline void put(std::string& bytes, const SlidingLog& rule) {
  put_rule(bytes, 2, rule.rate(), 0, false);
}

inline void put(std::string& bytes, const RingWindow& rule) {
  put_rule(bytes, 3, rule.rate(), rule.options().buckets, rule.options().strict);
}

inline void put(std::string& bytes, const WeightedWindow& rule) {
  put_rule(bytes, 4, rule.rate(), rule.options());
}

inline void put(std::string& bytes, const TokenBucket& rule) {
  put_rule(bytes, 5, rule.rate(), rule.capacity(), false);
}

inline void put(std::string& bytes, const AnyAlgorithm& rule) {
  rule.visit([&](const auto& chosen) { put(bytes, chosen); });
}

}  // namespace sluice::detail::wire
