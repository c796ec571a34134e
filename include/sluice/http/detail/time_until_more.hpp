#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <string>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/algorithm/fixed_window.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/algorithm/token_bucket.hpp>
#include <sluice/algorithm/weighted_window.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/wide.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

// How long after an admission the binding limit has more room than `Decision::remaining`. A
// decision only says when all the quota is back, which is an upper bound.
namespace sluice::detail {

/// The algorithms whose rate is a decision's `limit` and `window`. A bucket's is not.
template <class A>
concept WindowAlgorithm =
    std::same_as<A, FixedWindow> || std::same_as<A, SlidingLog> || std::same_as<A, SlidingWindow> ||
    std::same_as<A, RingWindow> || std::same_as<A, WeightedWindow>;

/// Whether a decision is that of the limit at `index`. Another rule may have made it: an overflow
/// limit's, or one since reconfigured.
template <class A>
bool is_decision_of(const Decision& decision, const A& limit, std::size_t index) {
  return index == static_cast<std::size_t>(decision.limit_index) &&
         limit.capacity() == decision.limit &&
         (limit.window() == decision.window || has_varying_window(limit));
}

/// Lowers the bound by what one limit's algorithm implies. Among several limits, `reset_after` may
/// be a slower one's, so there the bound is also the longest that this one can take.
template <class A>
Duration bound_for_limit(const A& limit, const Decision& decision, bool is_one_of_several) {
  Duration bound = decision.reset_after;
  Duration longest = never;
  if constexpr (std::same_as<A, TokenBucket>) {
    // Tokens come back evenly, so the next one is there before all the others that are missing.
    const auto rate = as_unsigned(limit.rate().limit());
    const Cost others = std::max<Cost>(decision.limit - decision.remaining - 1, 0);
    const Duration refill{
        divide_down(multiply(as_unsigned(others), as_unsigned(limit.window())), rate)};
    if (refill < bound) bound -= refill;
    longest = Duration{divide_up(as_unsigned(limit.window()), rate)};
  } else if constexpr (std::same_as<A, RingWindow>) {
    longest = limit.window() * (limit.options().strict ? 2 : 1);
  } else if constexpr (WindowAlgorithm<A>) {
    longest = limit.window() * (std::same_as<A, WeightedWindow> ? 2 : 1);
  } else if (needs_wall_clock(limit)) {
    longest = decision.window;
  }
  return is_one_of_several ? std::min(bound, longest) : bound;
}

template <class... A>
Duration bound_for_limit(const BasicAnyAlgorithm<A...>& limit, const Decision& decision,
                         bool is_one_of_several) {
  return limit.visit(
      [&](const auto& chosen) { return bound_for_limit(chosen, decision, is_one_of_several); });
}

/// An upper bound from the decision and its rule, which may be null. It is exact for a fixed window
/// or a bucket that is the only limit.
template <class A>
Duration bound_until_more(const Decision& decision, const A* rule) {
  Duration bound = decision.reset_after;
  if (rule == nullptr || bound == never) return bound;
  for_each_rule(*rule, [&](const auto& limit, std::size_t index) {
    if (is_decision_of(decision, limit, index)) {
      bound = bound_for_limit(limit, decision, limit_count<A> > 1);
    }
  });
  return bound;
}

/// A limiter that names its lock has its states in this process, so a `peek` is no round trip.
template <class L, class... Rule>
concept PeeksInMemory = requires(L& limiter, const std::string& key,
                                 CostOf<typename L::Algorithm> cost, const Rule&... rule) {
  typename L::Lock;
  { limiter.peek(key, cost, rule...) } -> std::same_as<Decision>;
};

/// The exact time, where the limiter can be asked for it cheaply. Otherwise `never`.
template <class L, class... Rule>
Duration peek_until_more(L& limiter, const std::string& key, const Decision& decision,
                         const Rule&... own_rule) {
  if constexpr (PeeksInMemory<L, Rule...>) {
    CostOf<typename L::Algorithm> one_more{};
    if constexpr (SeveralLimits<typename L::Algorithm>) {
      one_more[static_cast<std::size_t>(decision.limit_index)] = decision.remaining + 1;
    } else {
      one_more = decision.remaining + 1;
    }
    const Decision preview = limiter.peek(key, one_more, own_rule...);
    if (preview.reason == Reason::over_limit) return preview.retry_after;
  }
  return never;
}

}  // namespace sluice::detail
