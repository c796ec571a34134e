#pragma once

#include <sluice/decision.hpp>
#include <sluice/detail/compiler.hpp>
#include <sluice/detail/state_hooks.hpp>
#include <sluice/units.hpp>

// The steps from an algorithm's arithmetic to a limiter's answers. Every limiter runs these.
// They fill in the caller's Decision: copying one that was just written stalls the processor.
namespace sluice::detail {

template <class A, class State>
SLUICE_INLINE constexpr Cost remaining(const A& algorithm, const State& state, Duration now) {
  const Cost left = algorithm.capacity() - algorithm.used(state, now);
  return left > 0 ? left : 0;
}

SLUICE_INLINE constexpr void set_verdict(Decision& decision, Reason reason,
                                         Duration retry_after) noexcept {
  decision.allowed = reason == Reason::admitted;
  decision.reason = reason;
  decision.retry_after = retry_after;
}

template <class A, class State>
SLUICE_INLINE constexpr void set_quota(Decision& decision, const A& algorithm, const State& state,
                                       Duration now, Cost left) {
  decision.limit = algorithm.capacity();
  decision.window = algorithm.window();
  decision.remaining = left;
  decision.reset_after = algorithm.wait(state, now, algorithm.capacity());
}

/// What `Acquire` would answer, for any cost, without the charge.
struct Preview {
  Decision& decision;
  Cost cost;

  template <class A, class State>
  SLUICE_INLINE constexpr bool operator()(const A& algorithm, const State& state,
                                          Duration now) const {
    if (cost < 0 || cost > algorithm.capacity()) [[unlikely]] {
      set_verdict(decision, Reason::invalid_cost, never);
    } else {
      const Duration wait = cost == 0 ? Duration{} : algorithm.wait(state, now, cost);
      set_verdict(decision, wait.count() == 0 ? Reason::admitted : Reason::over_limit, wait);
    }
    const bool is_spent = cost == 1 && !decision.allowed;
    set_quota(decision, algorithm, state, now, is_spent ? 0 : remaining(algorithm, state, now));
    return decision.allowed;
  }
};

/// The verdict alone, for a positive cost.
struct Admit {
  Cost cost;

  template <class A>
  [[nodiscard]] constexpr bool is_possible(const A& algorithm) const {
    return cost <= algorithm.capacity();
  }

  template <class A, class State>
  SLUICE_INLINE constexpr bool operator()(const A& algorithm, State& state, Duration now) const {
    return is_possible(algorithm) && algorithm.try_charge(state, now, cost);
  }
};

/// The verdict with its reasons, for a positive cost.
struct Acquire {
  Decision& decision;
  Cost cost;

  template <class A>
  [[nodiscard]] constexpr bool is_possible(const A& algorithm) const {
    return Admit{cost}.is_possible(algorithm);
  }

  template <class A, class State>
  SLUICE_INLINE constexpr bool operator()(const A& algorithm, State& state, Duration now) const {
    if (!Admit{cost}(algorithm, state, now)) {
      Preview{decision, cost}(algorithm, state, now);
      return false;
    }
    tidy(algorithm, state, now);
    set_verdict(decision, Reason::admitted, {});
    set_quota(decision, algorithm, state, now, remaining(algorithm, state, now));
    return true;
  }
};

struct ReadUsage {
  Cost& usage;

  template <class A, class State>
  constexpr bool operator()(const A& algorithm, const State& state, Duration now) const {
    usage = algorithm.used(state, now);
    return false;
  }
};

}  // namespace sluice::detail
