#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/core/detail/account.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

// What operations return besides a `Decision`, and how a `Decision` is filled in.
namespace sluice::detail {

enum class Verdict : bool { denied, admitted };

/// Whether a change was recorded. A full table, or a store that fails, loses it.
enum class Change : bool { lost, recorded };

struct Granted {
  Cost cost;
};

struct Usage {
  Cost used;
  Cost remaining;
};

/// By this a store finds a permit's charge to one limit again.
struct Ticket {
  std::uint64_t serial = 0;
  /// Tells apart the lives of one key, for a store whose serial numbers start again with each.
  std::uint64_t generation = 0;
};

template <std::size_t count>
struct Receipt {
  std::array<Ticket, count> tickets{};
  /// Whether the store's fallback took the charge: the overflow limit, or Redis's local limiter.
  bool is_from_fallback = false;
};

template <std::size_t count>
struct Reserved {
  Decision decision;
  Receipt<count> receipt;
};

/// Calls `visit` on each `Decision` within an outcome.
template <class Outcome, class Visit>
void for_each_decision(Outcome& outcome, Visit visit) {
  if constexpr (requires { outcome.reason; }) {
    visit(outcome);
  } else if constexpr (requires { outcome.decision; }) {
    visit(outcome.decision);
  } else if constexpr (requires { outcome.front().reason; }) {
    std::for_each(outcome.begin(), outcome.end(), visit);
  }
}

template <class A, class State>
SLUICE_INLINE constexpr Cost remaining(const A& limit, const State& state, Duration now) {
  const Cost left = limit.capacity() - limit.used(state, now);
  return left > 0 ? left : 0;
}

SLUICE_INLINE constexpr void set_verdict(Decision& decision, Reason reason,
                                         Duration retry_after) noexcept {
  decision.allowed = reason == Reason::admitted;
  decision.reason = reason;
  decision.retry_after = retry_after;
}

/// The verdict of one limit on a cost, where `wait()` is the time until a valid cost fits.
template <class Wait>
SLUICE_INLINE constexpr void judge_cost(Decision& decision, Cost cost, Cost capacity, Wait wait) {
  if (cost < 0 || cost > capacity) [[unlikely]] {
    return set_verdict(decision, Reason::invalid_cost, never);
  }
  const Duration length = cost == 0 ? Duration{} : wait();
  set_verdict(decision, length.count() == 0 ? Reason::admitted : Reason::over_limit, length);
}

/// Fills in what one limit alone would answer for a cost, without charging it.
template <class A, class State>
SLUICE_INLINE constexpr void preview_limit(Decision& decision, const A& limit, const State& state,
                                           Duration now, Cost cost) {
  judge_cost(decision, cost, limit.capacity(),
             [&]() SLUICE_INLINE_LAMBDA { return limit.wait(state, now, cost); });
  decision.limit = limit.capacity();
  decision.window = window_at(limit, state, now);
  // If not even 1 fits then nothing is left, which spares a bucket its division.
  decision.remaining = cost == 1 && !decision.allowed ? 0 : remaining(limit, state, now);
  decision.reset_after = limit.wait(state, now, limit.capacity());
}

template <class A, class State, class Amount>
constexpr std::array<Decision, limit_count<A>> preview_limits(const A& rule, const State& state,
                                                              Duration now, const Amount& amount) {
  std::array<Decision, limit_count<A>> decisions{};
  for_each_limit(rule, state, [&](const auto& limit, const auto& part, std::size_t index) {
    decisions[index].limit_index = static_cast<int>(index);
    preview_limit(decisions[index], limit, part, now, cost_at(amount, index));
  });
  return decisions;
}

SLUICE_INLINE constexpr void apply_delay(Decision& decision, Delay delay, bool has_cost) noexcept {
  if (delay.block.count() != 0) [[unlikely]] {
    if (has_cost && decision.reason != Reason::invalid_cost) {
      set_verdict(decision, Reason::blocked, std::max(decision.retry_after, delay.block));
    }
    decision.remaining = 0;
    decision.reset_after = std::max(decision.reset_after, delay.block);
  }
  if (delay.lag.count() != 0) [[unlikely]] {
    for (Duration* wait : {&decision.retry_after, &decision.reset_after}) {
      if (wait->count() != 0) *wait = saturating_add(*wait, delay.lag);
    }
  }
}

/// What became of an operation that did not run on an `Account`: Redis ran its twin in Lua, or
/// there was no state to run it on. Each operation reads its outcome from this.
template <std::size_t count>
struct Summary {
  /// What each limit says of the operation's amount, before the delay is applied.
  std::array<Decision, count> limits{};
  Delay delay{};
  Cost used = 0;
  std::array<Cost, count> used_each{};
  Cost granted = 0;
  Receipt<count> receipt{};
  Change change = Change::lost;
};

}  // namespace sluice::detail
