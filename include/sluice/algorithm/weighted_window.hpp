#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include <sluice/algorithm/alignment.hpp>
#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/base/wide.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// Two counts: this window's, and the previous one's weighted by the time left in this one. It
/// estimates a sliding window by taking the previous window's traffic to have been even.
class WeightedWindow : public detail::WindowRule {
 public:
  /// Two counts of 0 mean that no window is open.
  struct State {
    Duration start{};
    Cost previous = 0;
    Cost current = 0;
  };

  struct Identity : detail::MadeFromWindow<WeightedWindow> {
    static constexpr std::uint8_t stored_number = 4;
    static constexpr std::array<std::string_view, 1> names{"weighted_window"};
  };

  constexpr WeightedWindow(Rate rate, Options options = {}) : WindowRule{rate, options} {}

  SLUICE_INLINE constexpr bool try_charge(State& state, Duration now, Cost cost) const noexcept {
    const State counts = turned(state, now);
    if (!fits(counts, now, cost)) return false;
    state = {counts.start, counts.previous, counts.current + cost};
    return true;
  }

  constexpr void charge(State& state, Duration now, Cost cost) const noexcept {
    state = turned(state, now);
    state.current += cost;
  }

  constexpr bool refund(State& state, Duration now, const Refund& refund) const noexcept {
    State counts = turned(state, now);
    if (counts.previous + counts.current <= refund.newer) return false;
    (counts.current > refund.newer ? counts.current : counts.previous) -= refund.cost;
    state = counts;
    return true;
  }

  [[nodiscard]] SLUICE_INLINE constexpr Cost used(const State& state, Duration now) const noexcept {
    const State counts = turned(state, now);
    if (counts.previous == 0) return counts.current;
    return counts.current + detail::divide_up(carried(counts, now), detail::as_unsigned(window()));
  }

  [[nodiscard]] SLUICE_INLINE constexpr Duration wait(const State& state, Duration now,
                                                      Cost cost) const noexcept {
    const State counts = turned(state, now);
    if (fits(counts, now, cost)) return {};
    const Cost room = capacity() - cost;
    const Duration from_start = counts.current <= room
                                    ? time_to_fade(counts.previous, room - counts.current)
                                    : window() + time_to_fade(counts.current, room);
    return detail::time_left(counts.start, from_start, now);
  }

  constexpr void adopt(State& state, const WeightedWindow& old, Duration now) const noexcept {
    state = old.turned(state, now);
    if (has_windows_of(old)) return;
    Cost fading = old.used(state, now) - state.current;
    const bool is_overdue = detail::has_ended(state.start, window(), now);
    if (is_overdue) fading += std::exchange(state.current, 0);
    if (is_overdue || options_.alignment == Alignment::clock) {
      state.start = detail::window_start(options_, window(), std::max(now, state.start));
    }
    // The previous count that weighs just `fading` at this point of the new window.
    state.previous =
        std::min(detail::divide_down(times_window(fading), left(state, now)), detail::max_usage);
    // At a window's very end no count weighs that much, so the rest counts as current.
    const Cost rest = fading - (used(state, now) - state.current);
    state.current = std::min(state.current + rest, detail::max_usage);
  }

  constexpr void move_back(State& state, Duration from, Duration to) const noexcept {
    if (!is_aligned_to_clock()) {
      state.start = detail::moved_back(state.start, from, to);
    } else if (state.start > to) {
      state = turned(state, from);
      state.start = detail::window_start(options_, window(), to);
    }
  }

  /// On other windows the previous count is rescaled, so no permit can tell its share of it.
  [[nodiscard]] constexpr Cost intact(const State& state,
                                      const WeightedWindow& old) const noexcept {
    return has_windows_of(old) ? detail::max_cost : state.current;
  }

  friend constexpr bool operator==(const WeightedWindow&, const WeightedWindow&) noexcept = default;

 private:
  [[nodiscard]] constexpr bool has_windows_of(const WeightedWindow& other) const noexcept {
    return window() == other.window() &&
           Identity::stored_options(*this) == Identity::stored_options(other);
  }

  /// The state in the window that holds `now`. An older reading stays in the state's own window.
  [[nodiscard]] SLUICE_INLINE constexpr State turned(const State& state,
                                                     Duration now) const noexcept {
    if (!detail::has_ended(state.start, window(), now)) [[likely]] {
      if (state.current != 0 || state.previous != 0) return state;
    } else if (state.current != 0 && !detail::has_ended(state.start, 2 * window(), now)) {
      return {state.start + window(), state.current, 0};
    }
    return {detail::window_start(options_, window(), now), 0, 0};
  }

  [[nodiscard]] constexpr std::uint64_t left(const State& counts, Duration now) const noexcept {
    return detail::as_unsigned(window()) - detail::elapsed(counts.start, now);
  }

  /// What the previous window still weighs, times the window.
  [[nodiscard]] constexpr detail::Wide carried(const State& counts, Duration now) const noexcept {
    return detail::multiply(detail::as_unsigned(counts.previous), left(counts, now));
  }

  [[nodiscard]] constexpr bool fits(const State& counts, Duration now, Cost cost) const noexcept {
    const Cost room = capacity() - cost - counts.current;
    if (counts.previous <= room) return true;  // even at full weight: no need to multiply
    return room >= 0 && carried(counts, now) <= times_window(room);
  }

  /// How far into a window a previous count of `count` comes to weigh no more than `room`.
  [[nodiscard]] constexpr Duration time_to_fade(Cost count, Cost room) const noexcept {
    if (room == 0) return window();  // every reset_after: it spares the division
    return window() - Duration{detail::divide_down(times_window(room), detail::as_unsigned(count))};
  }

  [[nodiscard]] constexpr detail::Wide times_window(Cost cost) const noexcept {
    return detail::multiply(detail::as_unsigned(cost), detail::as_unsigned(window()));
  }
};

}  // namespace sluice
