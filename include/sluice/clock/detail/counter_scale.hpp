#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>

#include <sluice/base/saturate.hpp>
#include <sluice/base/wide.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// A straight line from a counter's ticks to nanoseconds.
struct CounterScale {
  static constexpr std::uint64_t one = std::uint64_t{1} << 32;

  std::uint64_t tick_length = 0;  // in nanoseconds, times `one`
  std::uint64_t offset = 0;       // wraps

  [[nodiscard]] constexpr Duration time_at(std::uint64_t ticks) const noexcept {
    const auto scaled = static_cast<std::uint64_t>(multiply(ticks, tick_length) / one);
    return Duration{static_cast<Duration::rep>(scaled + offset)};
  }
};

/// A counter's reading, and the time of it give or take `error`.
struct CounterSample {
  std::uint64_t ticks = 0;
  Duration time{};
  Duration error = never;
};

/// The tightest of several tries, so that an interrupt spoils none. Each catches the counter at a
/// change, so that the length of a tick adds no error.
template <std::invocable Counter, std::invocable Reference>
CounterSample sample_counter(Counter& counter, Reference& reference) {
  CounterSample best;
  for (int attempt = 0; attempt < 64; ++attempt) {
    const Duration before = reference();
    const std::uint64_t first = counter();
    const std::uint64_t second = counter();
    const Duration error = (reference() - before) / 2;
    // A reference that did not move is coarse, not exact.
    if (second != first && error.count() > 0 && error < best.error)
      best = {second, before + error, error};
  }
  return best;
}

/// Measures the counter against the reference until its rate is known to 0.005%, which takes about
/// a millisecond. Gives up after a few.
template <std::invocable Counter, std::invocable Reference>
std::optional<CounterScale> calibrate(Counter counter, Reference reference) {
  constexpr int span_per_error = 20'000;
  constexpr std::chrono::milliseconds shortest{1};
  constexpr std::chrono::milliseconds longest{4};

  const CounterSample first = sample_counter(counter, reference);
  // A thread that lost its core past the deadline still takes one more sample.
  for (bool is_late = false, was_late = false; first.error != never && !was_late;) {
    was_late = is_late;
    const CounterSample last = sample_counter(counter, reference);
    const Duration span = last.time - first.time;
    if (last.error != never && last.ticks > first.ticks && span >= shortest &&
        span / span_per_error >= first.error + last.error) {
      CounterScale scale{as_unsigned(
          divide_down(multiply(as_unsigned(span), CounterScale::one), last.ticks - first.ticks))};
      scale.offset = as_unsigned(last.time) - as_unsigned(scale.time_at(last.ticks));
      return scale;
    }
    is_late = reference() - first.time > longest;
  }
  return std::nullopt;
}

}  // namespace sluice::detail
