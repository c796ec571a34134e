#pragma once

#include <algorithm>
#include <limits>
#include <tuple>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

// A rule whose limits are a share of another's. The share is above 0, and at most 1.
namespace sluice::detail {

/// Rounded down, but at least 1. A double cannot hold a third, so a product that only just misses
/// a whole number counts as that.
inline Cost scale_cost(Cost cost, double share) {
  constexpr double nudge = 1 + 2 * std::numeric_limits<double>::epsilon();
  return std::clamp<Cost>(static_cast<Cost>(static_cast<double>(cost) * share * nudge), 1, cost);
}

template <NamedAlgorithm A>
A share_of(const A& rule, double share) {
  if (share == 1) return rule;
  const Rate rate{scale_cost(rule.rate().limit(), share), rule.window()};
  if constexpr (requires { A::Identity::with_limit(rule, rate.limit()); }) {
    return A::Identity::with_limit(rule, rate.limit());
  } else if constexpr (requires { rule.options().burst; }) {
    // The burst shrinks no less than the rate, so that the bucket takes no longer to fill.
    const double kept =
        static_cast<double>(rate.limit()) / static_cast<double>(rule.rate().limit());
    return A{rate, {.burst = scale_cost(rule.capacity(), std::min(share, kept))}};
  } else if constexpr (requires { rule.options(); }) {
    return A{rate, rule.options()};
  } else {
    return A{rate};
  }
}

inline AnyAlgorithm share_of(const AnyAlgorithm& rule, double share) {
  return rule.visit([&](const auto& chosen) { return AnyAlgorithm{share_of(chosen, share)}; });
}

template <class... A>
AllOf<A...> share_of(const AllOf<A...>& rule, double share) {
  return std::apply([&](const A&... each) { return AllOf<A...>{share_of(each, share)...}; },
                    rule.limits());
}

}  // namespace sluice::detail
