#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include <sluice/base/saturate.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

class Wakeable {
 public:
  /// Ends the current sleep, or else the next one. It is called under locks, so it only signals.
  virtual void wake() noexcept = 0;

 protected:
  ~Wakeable() = default;
};

/// How to sleep until a clock shows some time: for a length of real time, or until an alarm rings.
struct SleepPlan {
  Duration length = never;
  std::shared_ptr<void> alarm;  ///< Dropping it turns the alarm off.
};

/// The clock of any limiter, as waiting needs it.
class AnyClock {
 public:
  using rep = Duration::rep;
  using period = Duration::period;
  using duration = Duration;
  using time_point = std::chrono::time_point<AnyClock, Duration>;
  static constexpr bool is_steady = false;

  [[nodiscard]] virtual time_point now() const = 0;
  [[nodiscard]] virtual SleepPlan plan_sleep(Duration until, Wakeable& sleeper) const = 0;

  /// Whether the limiter has no clock in this process, so that steady time is used in its place.
  /// The calls of such a limiter are taken to be round trips to a server.
  [[nodiscard]] virtual bool is_remote() const noexcept = 0;

 protected:
  ~AnyClock() = default;
};

/// The real time to sleep until a clock reads `until`. It is short enough that no timer overflows.
template <class C>
Duration sleep_length(C& clock, Duration until) {
  const Duration left = saturating_subtract(until, read_clock(clock));
  if (left <= Duration{}) return {};
  Duration shortest{};
  // A coarse clock stands still between its ticks, so shorter sleeps would poll it.
  if constexpr (requires(Unwrapped<C> & coarse) { to_duration(coarse.resolution()); }) {
    shortest = to_duration(static_cast<Unwrapped<C>&>(clock).resolution());
  }
  return std::min<Duration>(std::max(left, shortest), std::chrono::years{1});
}

template <class L>
concept HasClock = requires(L& limiter) {
  limiter.clock();
};

template <class L>
decltype(auto) clock_of(L& limiter) {
  if constexpr (HasClock<L>) {
    return limiter.clock();
  } else {
    return SteadyClock{};
  }
}

template <class L>
using ClockOf = std::remove_cvref_t<decltype(clock_of(std::declval<L&>()))>;

/// The clock of one limiter, which must outlive every call to it.
template <class L>
class LimiterClock final : public AnyClock {
  using Clock = std::remove_const_t<Unwrapped<ClockOf<L>>>;

 public:
  explicit LimiterClock(L& limiter) noexcept : limiter_{&limiter} {}

  [[nodiscard]] time_point now() const override {
    auto&& clock = clock_of(*limiter_);
    return time_point{read_clock(clock)};
  }

  [[nodiscard]] SleepPlan plan_sleep(Duration until, Wakeable& sleeper) const override {
    auto&& clock = clock_of(*limiter_);
    if constexpr (std::same_as<Clock, AnyClock>) {
      return clock.plan_sleep(until, sleeper);
    } else if constexpr (requires { typename Clock::Alarm; }) {
      const auto ring = [&sleeper] { sleeper.wake(); };
      return {never, std::make_shared<typename Clock::Alarm>(clock, until, ring)};
    } else {
      return {sleep_length(clock, until), nullptr};
    }
  }

  [[nodiscard]] bool is_remote() const noexcept override {
    if constexpr (std::same_as<Clock, AnyClock>) {
      return limiter_->clock().is_remote();
    } else {
      return !HasClock<L>;
    }
  }

 private:
  L* limiter_;
};

template <TimeSource C>
std::shared_ptr<const AnyClock> share_clock(C clock) {
  struct Owner {
    explicit Owner(C given) : owned{std::move(given)} {}
    C& clock() noexcept { return owned; }
    C owned;
  };
  struct Erased {
    explicit Erased(C given) : owner{std::move(given)} {}
    Owner owner;
    LimiterClock<Owner> erased{owner};
  };
  const auto shared = std::make_shared<Erased>(std::move(clock));
  return {shared, &shared->erased};
}

}  // namespace sluice::detail
