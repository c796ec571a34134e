#pragma once

#include <cstdint>
#include <string_view>

#include <sluice/algorithm/any_algorithm.hpp>

namespace sluice::pick {

inline constexpr std::int64_t default_buckets = RingWindowOptions{}.buckets;

/// What the user wants to enforce, whichever algorithm does it.
struct Rule {
  Rate rate;
  std::int64_t buckets = default_buckets;
};

enum class LockKind { mutex, atomic };

/// The name is one of AnyAlgorithm::names.
[[nodiscard]] inline AnyAlgorithm make_algorithm(std::string_view name, const Rule& rule) {
  return AnyAlgorithm{name, rule.rate, {.buckets = rule.buckets}};
}

}  // namespace sluice::pick
