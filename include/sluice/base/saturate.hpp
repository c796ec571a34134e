#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <limits>
#include <ratio>
#include <type_traits>

#include <sluice/base/quantities.hpp>
#include <sluice/base/wide.hpp>

namespace sluice::detail {

inline constexpr Cost max_cost = std::numeric_limits<Cost>::max();

/// Usage past the limit saturates here, so that sums of a few usages cannot overflow.
inline constexpr Cost max_usage = max_cost / 8;

constexpr std::uint64_t as_unsigned(Cost value) noexcept {
  return static_cast<std::uint64_t>(value);
}

constexpr std::uint64_t as_unsigned(Duration value) noexcept {
  return static_cast<std::uint64_t>(value.count());
}

template <std::integral N>
constexpr Cost to_cost(N value) noexcept {
  if constexpr (std::numeric_limits<N>::digits > std::numeric_limits<Cost>::digits) {
    if (value > static_cast<N>(max_cost)) return max_cost;
    if constexpr (std::is_signed_v<N>) {
      if (value < static_cast<N>(-max_cost)) return -max_cost;
    }
  }
  return static_cast<Cost>(value);
}

/// Any duration in nanoseconds. Past their range it saturates, where a cast would wrap.
template <class Rep, class Period>
constexpr Duration to_duration(std::chrono::duration<Rep, Period> value) noexcept {
  using Scale = std::ratio_divide<Period, std::nano>;
  if constexpr (std::is_same_v<decltype(value), Duration>) {
    return value;
  } else if constexpr (std::floating_point<Rep>) {
    const long double exact = static_cast<long double>(value.count()) * Scale::num / Scale::den;
    if (exact >= 0x1p63L - 1) return Duration::max();
    if (exact > -0x1p63L) return Duration{static_cast<Cost>(exact + (exact < 0 ? -0.5L : 0.5L))};
    return Duration::min();  // NaN too
  } else {
    const Cost count = to_cost(value.count());
    const std::uint64_t magnitude = count < 0 ? 0 - as_unsigned(count) : as_unsigned(count);
    const Cost scaled = divide_down(multiply(magnitude, Scale::num), Scale::den);
    if (count >= 0) return Duration{scaled};
    return scaled == max_cost ? Duration::min() : Duration{-scaled};
  }
}

constexpr Duration saturating_add(Duration a, Duration b) noexcept {
  if (b.count() >= 0) return a > Duration::max() - b ? Duration::max() : a + b;
  return a < Duration::min() - b ? Duration::min() : a + b;
}

constexpr Duration saturating_subtract(Duration a, Duration b) noexcept {
  if (b.count() >= 0) return a < Duration::min() + b ? Duration::min() : a - b;
  return a > Duration::max() + b ? Duration::max() : a - b;
}

}  // namespace sluice::detail
