#pragma once

#include <concepts>
#include <stdexcept>

#include <sluice/algorithm/any_algorithm.hpp>

#include "support/rule.hpp"

namespace sluice::testing {

/// The algorithm that a rule describes: of its own kind, or an AnyAlgorithm.
template <class Algorithm>
Algorithm algorithm_of(const Rule& rule) {
  const AnyAlgorithm any{name_of(rule.kind),
                         Rate{rule.limit, rule.window},
                         {.alignment = rule.aligned ? Alignment::clock : Alignment::first_admission,
                          .offset = rule.offset,
                          .buckets = rule.buckets,
                          .burst = rule.burst}};
  return any.visit([](const auto& chosen) -> Algorithm {
    if constexpr (std::convertible_to<decltype(chosen), Algorithm>) {
      return chosen;
    } else {
      throw std::logic_error{"the rule is not of the limiter's kind"};
    }
  });
}

}  // namespace sluice::testing
