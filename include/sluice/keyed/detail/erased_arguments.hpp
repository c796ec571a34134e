#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

// A call's cost and rule on their way through an AnyLimiter. Each is made from the
// caller's type, and is turned into the type that the limiter behind takes, or refused.
namespace sluice::detail {

/// An integer, or a list with one cost for each limit.
class CostArgument {
 public:
  static constexpr std::size_t longest_list = 16;

  template <WholeNumber N>
  CostArgument(N cost) noexcept : costs_{to_cost(cost)} {}

  template <WholeNumber... N>
  CostArgument(N... costs) noexcept requires(sizeof...(N) > 1)
      : CostArgument{Costs<sizeof...(N)>{costs...}} {}

  template <std::size_t count>
  CostArgument(const Costs<count>& costs) noexcept : list_length_{count} {
    static_assert(count <= longest_list, "sluice: an AnyLimiter takes lists of up to 16 costs.");
    for (std::size_t index = 0; index < count; ++index) {
      costs_[index] = costs[index];
    }
  }

  /// Calls `call` with a `Cost`, or with the `Costs` of algorithm `A`.
  template <class A, class Call>
  auto visit(Call call) const {
    if (list_length_ == 0) return call(costs_[0]);
    if constexpr (SeveralLimits<A>) {
      if (list_length_ == limit_count<A>) {
        CostOf<A> list;
        for (std::size_t index = 0; index < limit_count<A>; ++index) {
          list[index] = costs_[index];
        }
        return call(list);
      }
    }
    refuse("a list of costs needs an AllOf behind the AnyLimiter, and one cost for each limit");
  }

 private:
  std::array<Cost, longest_list> costs_{};
  std::size_t list_length_ = 0;  // 0 for an integer
};

template <class T>
inline constexpr bool is_built_in_rule = std::is_convertible_v<T, AnyAlgorithm>;
template <class... T>
inline constexpr bool is_built_in_rule<AllOf<T...>> = (is_built_in_rule<T> && ...);

/// Refers to a rule for the length of one call, or to none. Only its templates handle an
/// `AnyAlgorithm`, so that a program which does not use them does not compile one.
class RuleArgument {
 public:
  RuleArgument() = default;
  RuleArgument(const Rate& rate) noexcept : rule_{&rate} {}

  template <class Rule>
  RuleArgument(const Rule& rule) noexcept
      requires(!std::same_as<Rule, RuleArgument> && is_built_in_rule<Rule>)
      : rule_{&rule}, limit_count_{limit_count<Rule>}, read_limit_{&read_limit<Rule>} {}

  [[nodiscard]] bool has_value() const noexcept { return rule_ != nullptr; }

  template <class A>
  [[nodiscard]] A as() const {
    if (read_limit_ == nullptr) {
      if constexpr (std::convertible_to<Rate, A>) return *static_cast<const Rate*>(rule_);
      refuse("the algorithm behind this AnyLimiter cannot be made from a bare Rate");
    }
    if (limit_count_ != limit_count<A>) {
      refuse("this rule has another number of limits than the limiter behind the AnyLimiter");
    }
    if constexpr (SeveralLimits<A>) {
      return as_all_of(std::type_identity<A>{}, std::make_index_sequence<limit_count<A>>{});
    } else {
      return limit_as<A>(std::size_t{0});
    }
  }

 private:
  template <class Rule, class Any = AnyAlgorithm>
  static Any read_limit(const void* erased, [[maybe_unused]] std::size_t index) {
    const Rule& rule = *static_cast<const Rule*>(erased);
    if constexpr (SeveralLimits<Rule>) {
      return std::apply([&](const auto&... each) { return std::array{Any{each}...}[index]; },
                        rule.limits());
    } else {
      return rule;
    }
  }

  template <class... Limit, std::size_t... index>
  AllOf<Limit...> as_all_of(std::type_identity<AllOf<Limit...>> /*wanted*/,
                            std::index_sequence<index...> /*indices*/) const {
    return {limit_as<Limit>(index)...};
  }

  /// `Index` is a parameter so that the call below waits until this template is used.
  template <class A, class Index>
  A limit_as(Index index) const {
    const auto limit = read_limit_(rule_, index);
    if constexpr (std::same_as<A, AnyAlgorithm>) {
      return limit;
    } else {
      return limit.visit([&]<class Chosen>([[maybe_unused]] const Chosen& chosen) -> A {
        if constexpr (std::same_as<Chosen, A>) return chosen;
        refuse(std::string{"the limiter behind this AnyLimiter cannot take a rule of "}.append(
            limit.name()));
      });
    }
  }

  const void* rule_ = nullptr;
  std::size_t limit_count_ = 1;
  AnyAlgorithm (*read_limit_)(const void*, std::size_t) = nullptr;  // none for a bare Rate
};

}  // namespace sluice::detail
