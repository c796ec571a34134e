#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

#include <sluice/algorithm/detail/calendar.hpp>
#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {
namespace detail {

struct CalendarOptions {
  /// A pointer to a `std::chrono::time_zone` or a `date::time_zone`, which must outlive the rule
  /// and every limiter that has seen it. None, or a null one, means UTC.
  ZoneRef zone{};
};

}  // namespace detail

/// A quota for each day, week or month of the calendar. It is all back at the first instant of the
/// next period's first day. Its clock must count from 1970, so a limiter whose type names it is on
/// `SystemClock` by default.
class CalendarWindow {
 public:
  using Options = detail::CalendarOptions;

  /// A count of 0 means that no period is open. With its bounds, a state can be read without the
  /// zone, and so by a process that has another.
  struct State {
    detail::PeriodBounds bounds{};
    Cost count = 0;
  };

  /// It has no `make`, since a rate names no period.
  struct Identity {
    static constexpr std::uint8_t stored_number = 6;
    static constexpr std::array<std::string_view, 1> names{"calendar_window"};

    static constexpr detail::StoredOptions stored_options(const CalendarWindow& rule) {
      return {.count = rule.calendar_.zone.id()};
    }
    static constexpr CalendarWindow restore(Rate rate, const detail::StoredOptions& stored) {
      const Options options{detail::ZoneRef::known_only_by(stored.count)};
      if (rate.window() == std::chrono::days{1}) return {rate.limit(), Period::day, options};
      if (rate.window() == std::chrono::days{7}) return {rate.limit(), Period::week, options};
      return {rate.limit(), Period::month, options};
    }
    static constexpr CalendarWindow with_limit(const CalendarWindow& rule, Cost limit) {
      return {limit, rule.period(), rule.options()};
    }
    /// Of the period at `now` and its two neighbours, for a server whose clock is not quite ours.
    static std::array<std::chrono::sys_seconds, 4> boundaries(const CalendarWindow& rule,
                                                              Duration now) {
      const detail::Calendar& calendar = rule.calendar_;
      const detail::PeriodBounds current = calendar.period_at(second_of(now));
      return {calendar.period_at(current.start() - std::chrono::seconds{1}).start(),
              current.start(), current.end(), calendar.period_at(current.end()).end()};
    }
  };

  /// Refuses a limit out of range with `std::invalid_argument`.
  template <WholeNumber N>
  constexpr CalendarWindow(N limit, Period period, Options options = {})
      : calendar_{period, options.zone}, limit_{Rate{limit, calendar_.longest()}.limit()} {
    if (period > Period::month) detail::refuse("the period is none of day, week and month");
  }

  [[nodiscard]] constexpr Period period() const noexcept { return calendar_.period; }
  [[nodiscard]] constexpr Options options() const noexcept { return {calendar_.zone}; }
  [[nodiscard]] constexpr Cost capacity() const noexcept { return limit_; }

  /// 1, 7 or 31 days. A `Decision` has the true length of its period.
  [[nodiscard]] constexpr Duration window() const noexcept { return calendar_.longest(); }
  [[nodiscard]] constexpr Rate rate() const { return {limit_, window()}; }

  [[nodiscard]] static constexpr bool needs_wall_clock() noexcept { return true; }

  [[nodiscard]] constexpr bool has_varying_window() const noexcept {
    return period() == Period::month || calendar_.zone.id() != 0;
  }

  [[nodiscard]] Duration window_at(const State& state, Duration now) const {
    return (used(state, now) != 0 ? state.bounds : calendar_.period_at(second_of(now))).length();
  }

  SLUICE_INLINE bool try_charge(State& state, Duration now, Cost cost) const {
    if (used(state, now) > capacity() - cost) return false;
    charge(state, now, cost);
    return true;
  }

  SLUICE_INLINE void charge(State& state, Duration now, Cost cost) const {
    const Cost count = used(state, now);
    if (count == 0) [[unlikely]] {
      state.bounds = calendar_.period_at(second_of(now));
    }
    state.count = count + cost;
  }

  constexpr bool refund(State& state, Duration now, const Refund& refund) const noexcept {
    if (used(state, now) <= refund.newer) return false;
    state.count -= refund.cost;
    return true;
  }

  [[nodiscard]] constexpr Cost used(const State& state, Duration now) const noexcept {
    return second_of(now) < state.bounds.end() ? state.count : 0;
  }

  [[nodiscard]] constexpr Duration wait(const State& state, Duration now,
                                        Cost cost) const noexcept {
    if (used(state, now) <= capacity() - cost) return {};
    constexpr std::chrono::seconds second{1};
    const Duration whole = detail::to_duration(state.bounds.end() - second_of(now) - second);
    return detail::saturating_add(whole, second - detail::phase(now, second));
  }

  /// What counts now goes on counting until this rule's period ends.
  void adopt(State& state, const CalendarWindow& old, Duration now) const {
    const Cost count = old.used(state, now);
    const std::chrono::sys_seconds time = std::max(second_of(now), state.bounds.start());
    state = count == 0 ? State{} : State{calendar_.period_at(time), count};
  }

  void move_back(State& state, Duration from, Duration to) const {
    if (state.bounds.start() <= second_of(to)) return;
    const Cost count = used(state, from);
    state = count == 0 ? State{} : State{calendar_.period_at(second_of(to)), count};
  }

  friend constexpr bool operator==(const CalendarWindow&, const CalendarWindow&) noexcept = default;

 private:
  static constexpr std::chrono::sys_seconds second_of(Duration time) noexcept {
    const auto whole = std::chrono::duration_cast<std::chrono::seconds>(time);
    return std::chrono::sys_seconds{whole > time ? whole - std::chrono::seconds{1} : whole};
  }

  detail::Calendar calendar_;
  Cost limit_;
};

}  // namespace sluice
