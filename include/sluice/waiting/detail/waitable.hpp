#pragma once

#include <tuple>
#include <variant>

#include <sluice/clock/clock.hpp>
#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/limiter.hpp>

// What a Throttle asks of its limiter, and which arguments it can pass on to it.
namespace sluice::detail {

template <class L>
concept HasKeys = requires {
  typename L::Key;
};

template <class L>
concept Waitable = TimeSource<ClockOf<L>> && requires {
  typename L::Algorithm;
} &&(HasKeys<L> || DecidingLimiter<L>);

/// The key of a line, and the parameters by which a call names it. A limiter without keys has one
/// line, whose key is empty.
template <class L>
struct Keying {
  using Key = std::monostate;
  using Parameters = std::tuple<>;
};

template <HasKeys L>
struct Keying<L> {
  using Key = typename L::Key;
  using Parameters = std::tuple<typename L::KeyView>;
};

/// An `AnyLimiter` takes lists that its `Algorithm` does not tell of, hence the second case.
template <class N, class L>
concept WaitCost = CostFor<N, typename L::Algorithm> || CostListFor<N, L, typename L::Key>;

template <class Rule, class L>
concept WaitRule = OwnRuleFor<Rule, L, typename L::Key>;

template <class Rule, class L>
concept NewRule = requires(L& limiter, const Rule& rule) {
  limiter.reconfigure(rule);
};

}  // namespace sluice::detail
