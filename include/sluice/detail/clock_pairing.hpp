#pragma once

#include <type_traits>

#include <sluice/clock/clock.hpp>
#include <sluice/detail/refuse.hpp>
#include <sluice/detail/state_hooks.hpp>

namespace sluice::detail {

/// The algorithm, once it is known to make sense on clock `C`.
template <class C, class A>
constexpr const A& paired_with(const A& algorithm) {
  if constexpr (counts_from_boot<std::remove_const_t<Unwrapped<C>>>) {
    if (is_aligned_to_clock(algorithm)) {
      refuse("Alignment::clock on a monotonic clock would align to boot time. Use SystemClock");
    }
  }
  return algorithm;
}

}  // namespace sluice::detail
