#pragma once

#include <concepts>
#include <cstddef>

#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// Says yes or no.
template <class T>
concept Limiter = requires(T& limiter, Cost cost) {
  { limiter.allow() } -> std::same_as<bool>;
  { limiter.allow_n(cost) } -> std::same_as<bool>;
};

/// Also says why, and when to retry.
template <class T>
concept DecidingLimiter = Limiter<T> && requires(T& limiter, Cost cost) {
  { limiter.try_acquire(cost) } -> std::same_as<Decision>;
  { limiter.peek(cost) } -> std::same_as<Decision>;
};

/// The same four calls, with a limit for each key.
template <class T, class Key>
concept PerKeyLimiter = requires(T& limiter, const Key& key, Cost cost) {
  { limiter.allow(key) } -> std::same_as<bool>;
  { limiter.allow_n(key, cost) } -> std::same_as<bool>;
  { limiter.try_acquire(key, cost) } -> std::same_as<Decision>;
  { limiter.peek(key, cost) } -> std::same_as<Decision>;
};

namespace detail {

template <class L, class Key>
concept DecidesFor = requires(L& limiter, const Key& key, Cost cost) {
  { limiter.try_acquire(key, cost) } -> std::same_as<Decision>;
};

/// In place of the rule of a call that brings none.
struct NoOwnRule {};

/// A rule that a call on keyed limiter `L` can bring.
template <class Rule, class L, class Key>
concept OwnRuleFor = requires(L& limiter, const Key& key, Cost cost, const Rule& rule) {
  limiter.try_acquire(key, cost, rule);
};

template <class T>
inline constexpr bool is_cost_list = false;
template <std::size_t count>
inline constexpr bool is_cost_list<Costs<count>> = true;

/// A list of costs that keyed limiter `L` takes.
template <class List, class L, class Key>
concept CostListFor = is_cost_list<List> && requires(L& limiter, const Key& key, List costs) {
  limiter.try_acquire(key, costs);
};

}  // namespace detail
}  // namespace sluice
