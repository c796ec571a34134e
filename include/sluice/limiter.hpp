#pragma once

#include <concepts>

#include <sluice/decision.hpp>
#include <sluice/units.hpp>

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

}  // namespace sluice
