#pragma once

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/all_of.hpp>

// A limiter compiles an operation only if one of these returns true. So an algorithm that lacks
// what it takes gets one sentence as its error, and nothing from the layers below.
namespace sluice::detail {

template <class A>
inline constexpr bool can_charge = ChargeableAlgorithm<A>;
template <class... A>
inline constexpr bool can_charge<AllOf<A...>> = (ChargeableAlgorithm<A> && ...);

template <class A>
inline constexpr bool can_refund = RefundableAlgorithm<A>;
template <class... A>
inline constexpr bool can_refund<AllOf<A...>> = (RefundableAlgorithm<A> && ...);

template <class A>
constexpr bool needs_charge() noexcept {
  static_assert(can_charge<A>,
                "sluice: charge needs an algorithm with charge(state, now, cost). "
                "See ChargeableAlgorithm.");
  return can_charge<A>;
}

template <class A>
constexpr bool needs_refund() noexcept {
  static_assert(can_refund<A>,
                "sluice: permits need an algorithm with charge(state, now, cost) and "
                "refund(state, now, refund). See RefundableAlgorithm.");
  return can_refund<A>;
}

}  // namespace sluice::detail
