#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/algorithm/any_algorithm.hpp>

namespace sluice::pick {

inline constexpr std::string_view default_algorithm = SlidingWindow::Identity::names.front();

/// AnyAlgorithm::names, with the default first.
inline constexpr auto algorithm_names = [] {
  auto names = AnyAlgorithm::names;
  const auto found = std::find(names.begin(), names.end(), default_algorithm);
  std::rotate(names.begin(), found, found + 1);
  return names;
}();

inline constexpr std::int64_t default_buckets = RingWindowOptions{}.buckets;

/// What the user wants to enforce, whichever algorithm does it.
struct Rule {
  Rate rate;
  std::int64_t buckets = default_buckets;
  std::optional<Cost> burst{};        ///< what a token bucket with `rate` holds
  std::vector<Rate> further_rates{};  ///< a call is charged to `rate` and all these, or to none

  /// `rate`, and then the further ones.
  [[nodiscard]] std::vector<Rate> rates() const {
    std::vector<Rate> all{rate};
    for (const Rate further : further_rates)
      all.push_back(further);
    return all;
  }
};

enum class LockKind { mutex, atomic };

/// One for each of the rule's rates. The name is one of algorithm_names.
[[nodiscard]] inline std::vector<AnyAlgorithm> make_algorithms(std::string_view name,
                                                               const Rule& rule) {
  std::vector<AnyAlgorithm> algorithms;
  for (const Rate rate : rule.rates()) {
    AnyAlgorithmOptions options{.buckets = rule.buckets};
    if (algorithms.empty()) options.burst = rule.burst;
    algorithms.emplace_back(name, rate, options);
  }
  return algorithms;
}

/// Such as "5/s and 100/min".
[[nodiscard]] inline std::string rates_text(const Rule& rule) {
  std::string text = sluice::to_string(rule.rate);
  for (const Rate rate : rule.further_rates)
    text.append(" and ").append(sluice::to_string(rate));
  return text;
}

}  // namespace sluice::pick
