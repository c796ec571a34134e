#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include <sluice/base/cpu_counter.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/detail/counter_scale.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// The processor's counter where the system vouches for it, and `SteadyClock` elsewhere. It starts
/// at `SteadyClock`'s time and stays within 0.01% of its rate.
///
/// The first one in a program takes a millisecond or two to measure the counter. Each object then
/// carries the result, so a limiter keeps one time even where shared libraries measured twice.
class FastClock {
 public:
  using time_point = std::chrono::time_point<FastClock, Duration>;

  FastClock() noexcept : scale_{measured_scale()} {}

  [[nodiscard]] time_point now() const noexcept {
    if (!uses_counter()) [[unlikely]] {
      return time_point{steady_time()};
    }
    return time_point{scale_.time_at(detail::read_counter())};
  }

  [[nodiscard]] bool uses_counter() const noexcept { return scale_.tick_length != 0; }

  /// "tsc", "arch_sys_counter" (aarch64's cntvct) or "steady_clock".
  [[nodiscard]] std::string_view source() const noexcept {
    return uses_counter() ? detail::counter_clocksource : "steady_clock";
  }

 private:
  static Duration steady_time() noexcept { return SteadyClock::now().time_since_epoch(); }

  static detail::CounterScale measured_scale() noexcept {
    static const std::optional<detail::CounterScale> scale =
        detail::system_vouches_for_counter() ? detail::calibrate(detail::read_counter, steady_time)
                                             : std::nullopt;
    return scale.value_or(detail::CounterScale{});
  }

  detail::CounterScale scale_;
};

template <>
inline constexpr bool detail::counts_from_boot<FastClock> = true;

}  // namespace sluice
