#pragma once

#include <cstdint>

#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/any_duration.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// Where a window begins.
enum class Alignment : std::uint8_t {
  /// At the first admission after nothing counted.
  first_admission,
  /// At every multiple of the window since the clock's epoch: on the minute, at midnight UTC.
  clock,
};

/// The options of `FixedWindow` and `WeightedWindow`.
struct WindowOptions {
  Alignment alignment = Alignment::first_admission;
  /// Under `Alignment::clock`, how much later the windows begin. Midnight at UTC+2 is `-2h`.
  AnyDuration offset{};

  friend constexpr bool operator==(const WindowOptions&, const WindowOptions&) noexcept = default;
};

namespace detail {

constexpr WindowOptions checked(WindowOptions options) {
  if (options.alignment != Alignment::clock && options.offset.get().count() != 0) {
    refuse("an offset moves the clock's windows, so it needs Alignment::clock");
  }
  return options;
}

/// The start of a window that an admission at `now` opens.
constexpr Duration window_start(const WindowOptions& options, Duration window,
                                Duration now) noexcept {
  if (options.alignment != Alignment::clock) return now;
  const Duration into = phase(phase(now, window) - phase(options.offset.get(), window), window);
  return saturating_subtract(now, into);
}

/// What `FixedWindow` and `WeightedWindow` share: a rate, and where its windows begin.
class WindowRule {
 public:
  using Options = WindowOptions;

  [[nodiscard]] constexpr Rate rate() const noexcept { return rate_; }
  [[nodiscard]] constexpr Options options() const noexcept { return options_; }
  [[nodiscard]] constexpr Cost capacity() const noexcept { return rate_.limit(); }
  [[nodiscard]] constexpr Duration window() const noexcept { return rate_.window(); }

  [[nodiscard]] constexpr bool is_aligned_to_clock() const noexcept {
    return options_.alignment == Alignment::clock;
  }

  friend constexpr bool operator==(const WindowRule&, const WindowRule&) noexcept = default;

 protected:
  constexpr WindowRule(Rate rate, Options options) : rate_{rate}, options_{checked(options)} {}

  Rate rate_;
  Options options_;
};

}  // namespace detail
}  // namespace sluice
