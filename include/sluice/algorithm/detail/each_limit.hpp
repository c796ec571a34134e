#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/wide.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

// Lets code treat any algorithm as a list of limits: those of an AllOf, or itself alone.
namespace sluice::detail {

template <std::size_t index, class A>
constexpr const auto& limit_at(const A& algorithm) noexcept {
  if constexpr (SeveralLimits<A>) {
    return std::get<index>(algorithm.limits());
  } else {
    return algorithm;
  }
}

template <class A, std::size_t index, class State>
constexpr const auto& state_at(const State& state) noexcept {
  if constexpr (SeveralLimits<A>) {
    return std::get<index>(state);
  } else {
    return state;
  }
}

/// Calls `visit(limit, its state, index)`. The index is an `std::integral_constant`.
template <class A, class State, class Visit>
SLUICE_INLINE constexpr void for_each_limit(const A& algorithm, State& state, Visit visit) {
  if constexpr (SeveralLimits<A>) {
    [&]<std::size_t... index>(std::index_sequence<index...>) {
      (visit(limit_at<index>(algorithm), std::get<index>(state),
             std::integral_constant<std::size_t, index>{}),
       ...);
    }
    (std::make_index_sequence<A::limit_count>{});
  } else {
    visit(algorithm, state, std::integral_constant<std::size_t, 0>{});
  }
}

/// After this, charging the limits in order can fail only at the first, and so never halfway.
template <class A, class State, class Amount>
constexpr void reserve_for_later_limits(const A& algorithm, State& state, Duration now,
                                        const Amount& amount) {
  for_each_limit(algorithm, state, [&](const auto& limit, auto& part, auto index) {
    if constexpr (index != 0) {
      if (cost_at(amount, index) > 0) reserve_one(limit, part, now, cost_at(amount, index));
    }
  });
}

/// Calls `visit(limit, index)`.
template <class A, class Visit>
SLUICE_INLINE constexpr void for_each_rule(const A& rule, Visit visit) {
  if constexpr (SeveralLimits<A>) {
    for_each_limit(rule, rule.limits(),
                   [&](const auto& limit, const auto&, std::size_t index) { visit(limit, index); });
  } else {
    visit(rule, std::size_t{0});
  }
}

/// The wait until nothing counts under any limit.
template <class A>
constexpr Duration time_until_fresh(const A& algorithm, const typename A::State& state,
                                    Duration now) {
  Duration longest{};
  for_each_limit(algorithm, state, [&](const auto& limit, const auto& part, std::size_t) {
    longest = std::max(longest, limit.wait(part, now, limit.capacity()));
  });
  return longest;
}

constexpr bool binds_more(const Decision& a, const Decision& b) noexcept {
  if (a.allowed != b.allowed) return b.allowed;
  if (a.retry_after != b.retry_after) return a.retry_after > b.retry_after;
  return multiply(as_unsigned(a.remaining), as_unsigned(b.limit)) <
         multiply(as_unsigned(b.remaining), as_unsigned(a.limit));
}

/// One answer from those of several limits: that of the longest wait, else of the least share left,
/// else the first.
constexpr Decision binding(std::span<const Decision> decisions) noexcept {
  Decision result = decisions.front();
  Duration reset_after{};
  result.limit_index = 0;
  for (std::size_t index = 0; index < decisions.size(); ++index) {
    reset_after = std::max(reset_after, decisions[index].reset_after);
    if (!binds_more(decisions[index], result)) continue;
    result = decisions[index];
    result.limit_index = static_cast<int>(index);
  }
  result.reset_after = reset_after;
  return result;
}

}  // namespace sluice::detail
