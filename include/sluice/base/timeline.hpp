#pragma once

#include <chrono>
#include <cstdint>

#include <sluice/base/quantities.hpp>
#include <sluice/base/saturate.hpp>

// Two clock readings can be further apart than a Duration holds, and a start plus a length can lie
// past the last reading. So states keep starts, never ends, and compare them through these.
namespace sluice::detail {

/// Nanoseconds from `start` to `now`; 0 for a reading older than `start`.
constexpr std::uint64_t elapsed(Duration start, Duration now) noexcept {
  return now > start ? as_unsigned(now) - as_unsigned(start) : 0;
}

/// Whether `now` lies past the half-open span of `length` from `start`.
constexpr bool has_ended(Duration start, Duration length, Duration now) noexcept {
  return as_unsigned(now) - as_unsigned(start) >= as_unsigned(length) && now > start;
}

/// The wait from `now` until a span that has not ended does.
constexpr Duration time_left(Duration start, Duration length, Duration now) noexcept {
  if (now >= start) [[likely]] {
    return length - (now - start);
  }
  return saturating_add(saturating_subtract(start, now), length);
}

/// The earliest start of a span of `length` that has not ended by `now`.
constexpr Duration earliest_open_start(Duration length, Duration now) noexcept {
  return saturating_subtract(now, length - Duration{1});
}

/// Whether the clock was set back since it read `latest`. Smaller differences come from threads
/// that race, and are no reason to change a state.
constexpr bool is_set_back(Duration latest, Duration reading) noexcept {
  return has_ended(reading, std::chrono::seconds{1} + Duration{1}, latest);
}

/// Where `time` lies once the clock has been set back from `from` to `to`.
constexpr Duration moved_back(Duration time, Duration from, Duration to) noexcept {
  const std::uint64_t step = elapsed(to, from);
  if (step >= elapsed(Duration::min(), time)) return Duration::min();
  return Duration{static_cast<Cost>(as_unsigned(time) - step)};
}

/// How far `time` lies into its span [k * period, (k + 1) * period), before the epoch too.
constexpr Duration phase(Duration time, Duration period) noexcept {
  const Duration rest = time % period;
  return rest.count() < 0 ? rest + period : rest;
}

}  // namespace sluice::detail
