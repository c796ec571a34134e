#pragma once

#include <type_traits>

#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/detail/base/refuse.hpp>

namespace sluice::detail {

/// The algorithm, once it is known to make sense on clock `C`.
template <class C, class A>
constexpr const A& paired_with(const A& algorithm) {
  if constexpr (counts_from_boot<std::remove_const_t<Unwrapped<std::remove_reference_t<C>>>>) {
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
                  "yours, as in RateLimiter<RingWindow, ManualClock>.");
  }

  template <ReturnsDuration Other>
  OtherClock(const Other& /*clock*/) {
    static_assert(NoDurationClock<Other>);
  }
};

}  // namespace sluice::detail
