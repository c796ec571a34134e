#pragma once

#include <concepts>
#include <string>
#include <type_traits>

#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

// What a beginner may give a constructor. These take it only to say what to write, where the
// compiler would list every constructor.
namespace sluice::detail {

/// The 100 of `RateLimiter{100, 1s}`.
struct BareLimit {
  template <Number N>
  BareLimit(N /*limit*/) {
    static_assert(!std::is_arithmetic_v<N>,
                  "sluice: a limit and its window make a Rate. Write Rate{100, 1s} in their place, "
                  "as in RateLimiter limiter{Rate{100, 1s}}.");
  }
};

/// A limit or a rate, where a `Throttle` needs a limiter.
struct NoLimiter {
  template <class T>
  NoLimiter(const T& /*rule*/) requires(Number<T> || std::same_as<T, Rate>) {
    static_assert(!std::is_same_v<T, T>,
                  "sluice: a Throttle waits on a limiter. Write RateLimiter limiter{Rate{100, "
                  "1s}}; Throttle throttle{limiter};");
  }
};

/// The key of a `KeyedLimiter` that names none. Only another limiter, which cannot be copied, may
/// stand for `Rule`: it brings its own key.
template <class Rule>
struct MissingKey {
  static_assert(!std::is_copy_constructible_v<Rule>,
                "sluice: name the type of the key. Write KeyedLimiter<std::string>, for example.");
  using type = std::string;
};

}  // namespace sluice::detail
