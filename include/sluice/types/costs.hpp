#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <type_traits>

#include <sluice/base/explain.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// One cost for each limit of an `AllOf`, in its order. Calls take it as a list: `{1, tokens}`.
template <std::size_t count>
class Costs {
  static_assert(count > 0, "sluice: Costs holds at least one cost.");

 public:
  /// All 0. It is explicit, so that a call does not take `{}` for a list of costs.
  constexpr explicit Costs() noexcept = default;

  template <WholeNumber... N>
  constexpr Costs(N... costs) noexcept requires(sizeof...(N) == count)
      : costs_{detail::to_cost(costs)...} {}

  [[nodiscard]] constexpr Cost operator[](std::size_t index) const noexcept {
    return costs_[index];
  }
  [[nodiscard]] constexpr Cost& operator[](std::size_t index) noexcept { return costs_[index]; }

  friend constexpr bool operator==(const Costs&, const Costs&) noexcept = default;

 private:
  std::array<Cost, count> costs_{};
};

namespace detail {

template <class A>
concept SeveralLimits = requires {
  A::limit_count;
};

}  // namespace detail

/// How many limits algorithm `A` has: 1, or those of an `AllOf`.
template <class A>
inline constexpr std::size_t limit_count = 1;
template <detail::SeveralLimits A>
inline constexpr std::size_t limit_count<A> = A::limit_count;

/// A cost for each limit of algorithm `A`: `Costs` under `AllOf`, else `Cost`.
template <class A>
using CostOf = std::conditional_t<detail::SeveralLimits<A>, Costs<limit_count<A>>, Cost>;

/// What a call on algorithm `A` takes as its cost: any integer, and under `AllOf` also `Costs`.
template <class T, class A>
concept CostFor =
    detail::holds_or_explain(WholeNumber<T> || std::same_as<T, CostOf<A>>,
                             "sluice: a cost is an integer, or under AllOf one for each limit. "
                             "Round it, or count in smaller units.");

namespace detail {

// An *amount* is a call's cost once it is inside: a `Cost` for all limits, or `Costs`.

template <WholeNumber N>
constexpr Cost to_amount(N cost) noexcept {
  return to_cost(cost);
}

template <std::size_t count>
constexpr Costs<count> to_amount(const Costs<count>& costs) noexcept {
  return costs;
}

template <class N>
using AmountOf = std::conditional_t<WholeNumber<N>, Cost, N>;

constexpr Cost cost_at(Cost cost, std::size_t /*limit*/) noexcept {
  return cost;
}

template <std::size_t count>
constexpr Cost cost_at(const Costs<count>& costs, std::size_t limit) noexcept {
  return costs[limit];
}

/// Negative if any cost is, else positive if any is, else 0.
constexpr Cost sign_of(Cost cost) noexcept {
  return cost;
}

template <std::size_t count>
constexpr Cost sign_of(const Costs<count>& costs) noexcept {
  Cost largest = 0;
  for (std::size_t limit = 0; limit < count; ++limit) {
    if (costs[limit] < 0) return -1;
    largest = std::max(largest, costs[limit]);
  }
  return largest;
}

}  // namespace detail
}  // namespace sluice
