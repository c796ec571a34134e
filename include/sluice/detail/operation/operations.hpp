#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/units.hpp>

// The steps from an algorithm's arithmetic to a limiter's answers. Every limiter runs these.
// They fill in the caller's Decision: copying one that was just written stalls the processor.
//
// A step that can change the state returns whether it did, and `charged()` then tells by how much.
// Its `is_possible` is false where a rule could never admit it.
namespace sluice::detail {

/// What stands in a call's way besides its rule. On the fast path it is empty, and folds away.
struct Hindrance {
  /// How long a block still lasts.
  Duration block{};
  /// How far ahead of a clock that was set back the call is judged. Waits are that much longer.
  Duration lag{};

  static constexpr Duration block_left(Duration blocked_until, Duration now) noexcept {
    if (now >= blocked_until) [[likely]] {
      return {};
    }
    return blocked_until == never ? never : saturating_subtract(blocked_until, now);
  }
};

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

SLUICE_INLINE constexpr void hinder(Decision& decision, Hindrance hindrance,
                                    bool has_cost) noexcept {
  if (hindrance.block.count() != 0) [[unlikely]] {
    if (has_cost && decision.reason != Reason::invalid_cost) {
      set_verdict(decision, Reason::blocked, std::max(decision.retry_after, hindrance.block));
    }
    decision.remaining = 0;
    decision.reset_after = std::max(decision.reset_after, hindrance.block);
  }
  if (hindrance.lag.count() != 0) [[unlikely]] {
    for (Duration* wait : {&decision.retry_after, &decision.reset_after}) {
      if (wait->count() != 0) *wait = saturating_add(*wait, hindrance.lag);
    }
  }
}

template <class A, class State>
SLUICE_INLINE constexpr void preview_limit(Decision& decision, const A& limit, const State& state,
                                           Duration now, Cost cost) {
  if (cost < 0 || cost > limit.capacity()) [[unlikely]] {
    set_verdict(decision, Reason::invalid_cost, never);
  } else {
    const Duration wait = cost == 0 ? Duration{} : limit.wait(state, now, cost);
    set_verdict(decision, wait.count() == 0 ? Reason::admitted : Reason::over_limit, wait);
  }
  const bool is_spent = cost == 1 && !decision.allowed;
  set_quota(decision, limit, state, now, is_spent ? 0 : remaining(limit, state, now));
}

/// What each limit alone would answer, for any cost.
template <class Amount, std::size_t count>
struct PreviewEach {
  std::array<Decision, count>& decisions;
  Amount amount;

  template <class A, class State>
  constexpr bool operator()(const A& algorithm, const State& state, Duration now,
                            Hindrance hindrance) const {
    for_each_limit(algorithm, state, [&](const auto& limit, const auto& part, std::size_t index) {
      decisions[index].limit_index = static_cast<int>(index);
      preview_limit(decisions[index], limit, part, now, cost_at(amount, index));
      hinder(decisions[index], hindrance, sign_of(amount) != 0);
    });
    return false;
  }
};

/// What `Acquire` would answer, for any cost, without the charge.
template <class Amount>
struct Preview {
  Decision& decision;
  Amount amount;

  template <class A, class State>
  SLUICE_INLINE constexpr bool operator()(const A& algorithm, const State& state, Duration now,
                                          Hindrance hindrance) const {
    if constexpr (Several<A>) {
      std::array<Decision, A::limit_count> each{};
      PreviewEach<Amount, A::limit_count>{each, amount}(algorithm, state, now, {});
      decision = binding(each);
    } else {
      preview_limit(decision, algorithm, state, now, amount);
    }
    hinder(decision, hindrance, sign_of(amount) != 0);
    return decision.allowed;
  }
};

/// The verdict alone, for a positive cost.
template <class Amount>
struct Admit {
  Amount amount;

  [[nodiscard]] constexpr const Amount& charged() const noexcept { return amount; }

  template <class A>
  [[nodiscard]] SLUICE_INLINE constexpr bool is_possible(const A& algorithm) const {
    if constexpr (Several<A>) {
      bool fits = true;
      for_each_limit(algorithm, algorithm.limits(),
                     [&](const auto& limit, auto&, std::size_t index) {
                       fits = fits && cost_at(amount, index) <= limit.capacity();
                     });
      return fits;
    } else {
      return amount <= algorithm.capacity();
    }
  }

  template <class A, class State>
  SLUICE_INLINE constexpr bool operator()(const A& algorithm, State& state, Duration now,
                                          Hindrance hindrance) const {
    return hindrance.block.count() == 0 && is_possible(algorithm) &&
           algorithm.try_charge(state, now, amount);
  }
};

/// The verdict with its reasons, for a positive cost.
template <class Amount>
struct Acquire {
  Decision& decision;
  Amount amount;

  [[nodiscard]] constexpr const Amount& charged() const noexcept { return amount; }

  template <class A>
  [[nodiscard]] constexpr bool is_possible(const A& algorithm) const {
    return Admit<Amount>{amount}.is_possible(algorithm);
  }

  template <class A, class State>
  SLUICE_INLINE constexpr bool operator()(const A& algorithm, State& state, Duration now,
                                          Hindrance hindrance) const {
    if (!Admit<Amount>{amount}(algorithm, state, now, hindrance)) {
      Preview<Amount>{decision, amount}(algorithm, state, now, hindrance);
      return false;
    }
    if constexpr (Several<A>) {
      return Preview<Cost>{decision, 0}(algorithm, state, now, hindrance);
    } else {
      tidy(algorithm, state, now);
      set_verdict(decision, Reason::admitted, {});
      set_quota(decision, algorithm, state, now, remaining(algorithm, state, now));
      hinder(decision, {.lag = hindrance.lag}, true);
      return true;
    }
  }
};

/// As much of a positive cost as fits.
struct AcquireUpTo {
  Cost& granted;
  Cost most;

  [[nodiscard]] constexpr Cost charged() const noexcept { return granted; }

  template <class A>
  static constexpr bool is_possible(const A& /*algorithm*/) noexcept {
    return true;
  }

  template <class A, class State>
  constexpr bool operator()(const A& algorithm, State& state, Duration now,
                            Hindrance hindrance) const {
    const Admit<Cost> admit{std::min(most, remaining(algorithm, state, now))};
    granted = admit.amount > 0 && admit(algorithm, state, now, hindrance) ? admit.amount : 0;
    return granted != 0;
  }
};

/// Counts a cost for each limit whatever the rule says, until that limit's usage is `ceiling`.
template <std::size_t count>
class Charge {
 public:
  template <class Amount>
  constexpr explicit Charge(const Amount& amount, Cost ceiling = max_usage) noexcept
      : ceiling_{ceiling} {
    for (std::size_t index = 0; index < count; ++index) {
      wanted_[index] = cost_at(amount, index);
    }
  }

  [[nodiscard]] constexpr const Costs<count>& charged() const noexcept { return charged_; }

  template <class A>
  static constexpr bool is_possible(const A& /*algorithm*/) noexcept {
    return true;
  }

  template <class A, class State>
  constexpr bool operator()(const A& algorithm, State& state, Duration now,
                            Hindrance /*hindrance*/) const {
    reserve_for_later_limits(algorithm, state, now, wanted_);
    for_each_limit(algorithm, state, [&](const auto& limit, auto& part, std::size_t index) {
      const Cost room = std::max<Cost>(ceiling_ - limit.used(part, now), 0);
      charged_[index] = std::min(wanted_[index], room);
      if (charged_[index] > 0) limit.charge(part, now, charged_[index]);
    });
    return sign_of(charged_) > 0;
  }

 private:
  Costs<count> wanted_;
  mutable Costs<count> charged_;
  Cost ceiling_;
};

struct ReadUsage {
  Cost& usage;

  template <class A, class State>
  constexpr bool operator()(const A& algorithm, const State& state, Duration now,
                            Hindrance /*hindrance*/) const {
    usage = algorithm.used(state, now);
    return false;
  }
};

struct ReadRemaining {
  Cost& left;

  template <class A, class State>
  constexpr bool operator()(const A& algorithm, const State& state, Duration now,
                            Hindrance hindrance) const {
    left = hindrance.block.count() == 0 ? remaining(algorithm, state, now) : 0;
    return left != 0;
  }
};

}  // namespace sluice::detail
