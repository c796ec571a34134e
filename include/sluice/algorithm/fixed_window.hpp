#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include <sluice/algorithm/alignment.hpp>
#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// One count that starts again with each window. The simplest and the smallest; across a window's
/// edge it admits up to twice the limit.
class FixedWindow : public detail::WindowRule {
 public:
  /// A count of 0 means that no window is open.
  struct State {
    Duration start{};
    Cost count = 0;
  };

  struct Identity : detail::MadeFromWindow<FixedWindow> {
    static constexpr std::uint8_t stored_number = 1;
    static constexpr std::array<std::string_view, 1> names{"fixed_window"};
  };

  constexpr FixedWindow(Rate rate, Options options = {}) : WindowRule{rate, options} {}

  SLUICE_INLINE constexpr bool try_charge(State& state, Duration now, Cost cost) const noexcept {
    if (used(state, now) > capacity() - cost) return false;
    charge(state, now, cost);
    return true;
  }

  SLUICE_INLINE constexpr void charge(State& state, Duration now, Cost cost) const noexcept {
    const Cost count = used(state, now);
    if (count == 0) [[unlikely]] {
      state.start = detail::window_start(options_, window(), now);
    }
    state.count = count + cost;
  }

  constexpr bool refund(State& state, Duration now, const Refund& refund) const noexcept {
    if (used(state, now) <= refund.newer) return false;
    state.count -= refund.cost;
    return true;
  }

  [[nodiscard]] constexpr Cost used(const State& state, Duration now) const noexcept {
    return detail::has_ended(state.start, window(), now) ? 0 : state.count;
  }

  [[nodiscard]] constexpr Duration wait(const State& state, Duration now,
                                        Cost cost) const noexcept {
    if (used(state, now) <= capacity() - cost) return {};
    return detail::time_left(state.start, window(), now);
  }

  constexpr void adopt(State& state, const FixedWindow& old, Duration now) const noexcept {
    state.count = old.used(state, now);
    if (options_.alignment == Alignment::clock) {
      state.start = detail::window_start(options_, window(), std::max(now, state.start));
    } else {
      state.start = std::max(state.start, detail::earliest_open_start(window(), now));
    }
  }

  constexpr void move_back(State& state, Duration from, Duration to) const noexcept {
    if (!is_aligned_to_clock()) {
      state.start = detail::moved_back(state.start, from, to);
    } else if (state.start > to) {
      state = {detail::window_start(options_, window(), to), used(state, from)};
    }
  }

  friend constexpr bool operator==(const FixedWindow&, const FixedWindow&) noexcept = default;
};

}  // namespace sluice
