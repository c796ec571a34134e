#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/clock/system_clock.hpp>
#include <sluice/types/costs.hpp>

namespace sluice::detail {

/// Whether every rule of this type needs the wall clock.
template <class A>
inline constexpr bool always_needs_wall_clock = requires {
  requires A::needs_wall_clock();
};
template <class... A>
inline constexpr bool always_needs_wall_clock<const std::tuple<A...>&> =
    (always_needs_wall_clock<A> || ...);
template <SeveralLimits A>
inline constexpr bool always_needs_wall_clock<A> =
    always_needs_wall_clock<decltype(std::declval<A>().limits())>;

template <class A>
using DefaultClock = std::conditional_t<always_needs_wall_clock<A>, SystemClock, SteadyClock>;

/// The algorithm, once it is known to make sense on clock `C`.
template <class C, class A>
constexpr const A& paired_with(const A& algorithm) {
  using Source = std::remove_reference_t<C>;
  constexpr bool is_monotonic = counts_from_boot<std::remove_const_t<Unwrapped<Source>>>;
  if constexpr (is_monotonic || counts_from_boot<typename ChronoClock<Source>::type>) {
    for_each_rule(algorithm, [](const auto& limit, std::size_t) {
      if (needs_wall_clock(limit)) {
        refuse("a calendar on a monotonic clock would count its days from boot. Use SystemClock");
      }
    });
  }
  if constexpr (is_monotonic) {
    if (is_aligned_to_clock(algorithm)) {
      refuse("Alignment::clock on a monotonic clock would align to boot time. Use SystemClock");
    }
  }
  return algorithm;
}

/// Takes any clock that is no `C`, only to say so. Without it the error would list constructors.
template <class C>
struct OtherClock {
  // Given `{.max_keys = n}`, clang 14 would deduce a forwarding reference as `void&`.
  template <class Other>
  OtherClock(const Other& /*clock*/) requires(!std::is_convertible_v<Other, C> &&
                                              !std::is_convertible_v<Other&, C> &&
                                              TimeSource<std::decay_t<Other>>) {
    static_assert(std::is_convertible_v<Other, C>,
                  "sluice: this limiter's type names another clock, SteadyClock by default. Name "
                  "yours, as in RateLimiter<SlidingWindow, ManualClock>.");
  }

  template <ReturnsDuration Other>
  OtherClock(const Other& /*clock*/) {
    static_assert(NoDurationClock<Other>);
  }
};

}  // namespace sluice::detail
