#pragma once

#include <chrono>
#include <concepts>
#include <utility>

#include <sluice/core/permit.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/limiter.hpp>
#include <sluice/types/units.hpp>

namespace sluice {
namespace detail {

/// The type that a cost in braces has on limiter `L`, which need not name an `Algorithm`.
template <class L>
struct BracedCost {
  using type = Cost;
};

template <class L>
requires SeveralLimits<typename L::Algorithm>
struct BracedCost<L> {
  using type = CostOf<typename L::Algorithm>;
};

template <class N, class L, class Key>
concept KeyCost = WholeNumber<N> || CostListFor<N, L, Key>;

}  // namespace detail

/// One key of a keyed limiter, as a limiter, and optionally under a rule of its own. Each call is
/// the limiter's call of that name, and can be used if the limiter has it.
///
/// It refers to the limiter, and copies the key as it is given: a `string_view` stays a view.
template <class Key, PerKeyLimiter<Key> L, class Rule = detail::NoOwnRule>
class ForKey {
  using Braced = typename detail::BracedCost<L>::type;
  static constexpr bool has_rule = !std::same_as<Rule, detail::NoOwnRule>;

 public:
  ForKey(L& limiter, Key key) requires(!has_rule) : limiter_{&limiter}, key_{std::move(key)} {}

  ForKey(L& limiter, Key key, Rule rule) requires detail::OwnRuleFor<Rule, L, Key>
      : limiter_{&limiter}, key_{std::move(key)}, rule_{std::move(rule)} {}

  [[nodiscard]] bool allow() const {
    return with_rule([&](const auto&... rule) { return limiter_->allow(key_, rule...); });
  }

  template <detail::KeyCost<L, Key> N = Braced>
  [[nodiscard]] bool allow_n(N cost) const {
    return with_rule([&](const auto&... rule) { return limiter_->allow_n(key_, cost, rule...); });
  }

  template <class C, class D>
  [[nodiscard]] bool allow_at(std::chrono::time_point<C, D> time) const {
    return with_rule([&](const auto&... rule) { return limiter_->allow_at(key_, time, rule...); });
  }

  template <detail::KeyCost<L, Key> N = Braced, class C, class D>
  [[nodiscard]] bool allow_n_at(N cost, std::chrono::time_point<C, D> time) const {
    return with_rule(
        [&](const auto&... rule) { return limiter_->allow_n_at(key_, cost, time, rule...); });
  }

  // This, `try_reserve` and `peek` have one form for an integer and one for a list, so that `{5}`
  // and `{1, 5}` both compile.
  template <WholeNumber N = Cost>
  Decision try_acquire(N cost = 1) const {
    return with_rule(
        [&](const auto&... rule) { return limiter_->try_acquire(key_, cost, rule...); });
  }

  template <detail::CostListFor<L, Key> N = Braced>
  Decision try_acquire(N costs) const {
    return with_rule(
        [&](const auto&... rule) { return limiter_->try_acquire(key_, costs, rule...); });
  }

  template <WholeNumber N>
  [[nodiscard]] Cost try_acquire_up_to(N cost) const {
    return with_rule(
        [&](const auto&... rule) { return limiter_->try_acquire_up_to(key_, cost, rule...); });
  }

  template <WholeNumber N = Cost>
  Permit<> try_reserve(N cost = 1) const {
    return with_rule(
        [&](const auto&... rule) { return limiter_->try_reserve(key_, cost, rule...); });
  }

  template <detail::CostListFor<L, Key> N = Braced>
  Permit<N> try_reserve(N costs) const {
    return with_rule(
        [&](const auto&... rule) { return limiter_->try_reserve(key_, costs, rule...); });
  }

  template <detail::KeyCost<L, Key> N = Braced>
  bool charge(N cost) const {
    return with_rule([&](const auto&... rule) { return limiter_->charge(key_, cost, rule...); });
  }

  template <ChronoDuration D>
  bool block_for(D length) const {
    return limiter_->block_for(key_, length);
  }

  template <WholeNumber N = Cost>
  Decision peek(N cost = 1) const {
    return with_rule([&](const auto&... rule) { return limiter_->peek(key_, cost, rule...); });
  }

  template <detail::CostListFor<L, Key> N = Braced>
  Decision peek(N costs) const {
    return with_rule([&](const auto&... rule) { return limiter_->peek(key_, costs, rule...); });
  }

  /// Returns the limiter's range of decisions, one for each limit.
  [[nodiscard]] auto peek_each() const {
    return with_rule([&](const auto&... rule) { return limiter_->peek_each(key_, rule...); });
  }

  /// Returns the limiter's range of costs, one for each limit.
  [[nodiscard]] auto used_each() const {
    return with_rule([&](const auto&... rule) { return limiter_->used_each(key_, rule...); });
  }

  [[nodiscard]] Cost remaining() const {
    return with_rule([&](const auto&... rule) { return limiter_->remaining(key_, rule...); });
  }

  [[nodiscard]] Cost used() const {
    return with_rule([&](const auto&... rule) { return limiter_->used(key_, rule...); });
  }

  /// Returns what the limiter's `reset` does: a `bool` or nothing.
  auto reset() const { return limiter_->reset(key_); }

 private:
  template <class Call>
  auto with_rule(Call call) const {
    if constexpr (has_rule) {
      return call(rule_);
    } else {
      return call();
    }
  }

  L* limiter_;
  Key key_;
  Rule rule_;
};

template <class L, class Key>
ForKey(L&, Key) -> ForKey<Key, L>;

template <class L, class Key, class Rule>
ForKey(L&, Key, Rule) -> ForKey<Key, L, Rule>;

}  // namespace sluice
