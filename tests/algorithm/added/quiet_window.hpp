#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/rate.hpp>

namespace sluice {

/// A count that starts again only after a whole window without a charge.
class QuietWindow {
 public:
  struct State {
    Duration latest{};
    Cost count = 0;
  };

  struct Identity : detail::MadeFromRate<QuietWindow> {
    static constexpr std::uint8_t stored_number = 99;
    static constexpr std::array<std::string_view, 1> names{"quiet_window"};
  };

  constexpr QuietWindow(Rate rate) : rate_{rate} {}

  [[nodiscard]] constexpr Rate rate() const { return rate_; }
  [[nodiscard]] constexpr Cost capacity() const { return rate_.limit(); }
  [[nodiscard]] constexpr Duration window() const { return rate_.window(); }

  [[nodiscard]] Cost used(const State& state, Duration now) const {
    return detail::has_ended(state.latest, window(), now) ? 0 : state.count;
  }

  [[nodiscard]] Duration wait(const State& state, Duration now, Cost cost) const {
    if (used(state, now) <= capacity() - cost) return {};
    return detail::time_left(state.latest, window(), now);
  }

  bool try_charge(State& state, Duration now, Cost cost) const {
    if (used(state, now) > capacity() - cost) return false;
    charge(state, now, cost);
    return true;
  }

  void charge(State& state, Duration now, Cost cost) const {
    state = {std::max(now, state.latest), used(state, now) + cost};
  }

  bool refund(State& state, Duration now, const Refund& refund) const {
    if (used(state, now) <= refund.newer) return false;
    state.count -= refund.cost;
    return true;
  }

  static void adopt(State& state, const QuietWindow& old, Duration now) {
    state.count = old.used(state, now);
  }

  friend constexpr bool operator==(const QuietWindow&, const QuietWindow&) = default;

 private:
  Rate rate_;
};

}  // namespace sluice
