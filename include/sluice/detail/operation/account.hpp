#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/ledger.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/units.hpp>

// The slow path, for a state that has a block or open permits, and the steps that make those.
namespace sluice::detail {

/// What a state has besides its algorithm's own part.
template <class A>
struct Notes {
  Duration blocked_until = Duration::min();
  std::array<Ledger, limit_count<A>> ledgers{};

  [[nodiscard]] constexpr bool has_permits() const noexcept {
    bool has_any = false;
    for (const Ledger& ledger : ledgers) {
      has_any = has_any || !ledger.empty();
    }
    return has_any;
  }

  [[nodiscard]] bool is_blank(Duration now) const noexcept {
    return now >= blocked_until && !has_permits();
  }

  [[nodiscard]] std::size_t heap_bytes() const noexcept {
    std::size_t bytes = 0;
    for (const Ledger& ledger : ledgers) {
      bytes += ledger.heap_bytes();
    }
    return bytes;
  }
};

/// A clock reading, and the time at which it is judged.
struct Moment {
  Duration now;
  Duration lag;

  [[nodiscard]] constexpr Moment no_sooner_than(Duration time) const noexcept {
    if (now >= time) return *this;
    return {time, saturating_add(lag, saturating_subtract(time, now))};
  }

  [[nodiscard]] constexpr Hindrance hindrance(Duration blocked_until) const noexcept {
    return {Hindrance::block_left(blocked_until, now), lag};
  }
};

/// What outlasts the states under one lock.
struct Counters {
  /// A dropped key, a refund or a new rule leaves no trace of what counted before. So time never
  /// returns there.
  Duration earliest_time = Duration::min();
  Duration latest_reading = Duration::min();
  std::uint64_t last_permit = 0;

  constexpr void see(Duration reading) noexcept {
    latest_reading = std::max(latest_reading, reading);
  }

  constexpr void never_before(Duration time) noexcept {
    earliest_time = std::max(earliest_time, time);
  }

  constexpr void forget_times() noexcept { earliest_time = latest_reading = Duration::min(); }

  [[nodiscard]] constexpr Moment judge(Duration reading) const noexcept {
    return Moment{reading, {}}.no_sooner_than(earliest_time);
  }

  /// To a bucket a clock that was set back looks like debt, which a faster rule would pay off.
  [[nodiscard]] constexpr Moment for_new_rule(Moment moment) const noexcept {
    return moment.no_sooner_than(latest_reading);
  }
};

/// A step that takes a whole `Account`. It returns whether the account now needs keeping.
template <class Step>
concept EditsNotes = requires {
  Step::keeps_rule;
};

/// All there is to one state, at one moment, under its lock.
template <class A>
struct Account {
  const A& rule;
  typename A::State& state;
  Notes<A>& notes;
  Counters& counters;
  Moment moment;

  template <class Step>
  bool run(const Step& step) {
    if constexpr (EditsNotes<Step>) {
      return step(*this);
    } else {
      if (!run_unrecorded(step)) return false;
      for (std::size_t index = 0; index < limit_count<A>; ++index) {
        notes.ledgers[index].add_charge(cost_at(step.charged(), index));
      }
      return true;
    }
  }

  /// Leaves it to the caller to enter the charge in the ledgers.
  template <class Step>
  bool run_unrecorded(const Step& step) {
    std::array<Wide, limit_count<A>> depths{};
    for_each_limit(rule, state, [&](const auto& limit, const auto& part, std::size_t index) {
      depths[index] = depth(limit, part, moment.now);
    });
    if (!step(rule, state, moment.now, moment.hindrance(notes.blocked_until))) return false;
    for (std::size_t index = 0; index < limit_count<A>; ++index) {
      if (cost_at(step.charged(), index) != 0) notes.ledgers[index].observe(depths[index]);
    }
    return true;
  }

  /// Moves the state from the rule `old` to this account's.
  void adopt(const A& old) {
    counters.never_before(moment.now);
    for_each_limit(old, state, [&](const auto& limit, const auto& part, std::size_t index) {
      notes.ledgers[index].observe(depth(limit, part, moment.now));
    });
    rule.adopt(state, old, moment.now);
    for_each_limit(rule, state, [&](const auto& limit, const auto& part, auto index) {
      const auto& before = limit_at<index>(old);
      notes.ledgers[index].adopt(before.window(), limit.window(), intact(limit, part, before));
    });
  }
};

/// `Acquire`, for a charge that a permit can give back.
template <class Amount>
struct Reserve {
  static constexpr bool keeps_rule = false;

  Acquire<Amount> acquire;
  std::uint64_t& number;

  template <class A>
  [[nodiscard]] bool is_possible(const A& rule) const {
    return acquire.is_possible(rule);
  }

  template <class A>
  bool operator()(Account<A>& account) const {
    for (Ledger& ledger : account.notes.ledgers) {
      ledger.reserve_one();
    }
    if (!account.run_unrecorded(acquire)) return false;
    number = ++account.counters.last_permit;
    for (std::size_t index = 0; index < limit_count<A>; ++index) {
      const Cost cost = cost_at(acquire.amount, index);
      if (cost != 0) account.notes.ledgers[index].open(number, cost);
    }
    return true;
  }
};

/// The part of a step that can run on a bare state.
template <class Step>
const Step& without_notes(const Step& step) noexcept {
  return step;
}

template <class Amount>
const Acquire<Amount>& without_notes(const Reserve<Amount>& step) noexcept {
  return step.acquire;
}

/// Ends a permit whose charge stands. It cannot fail.
struct Release {
  static constexpr bool keeps_rule = true;

  std::uint64_t number;

  template <class A>
  bool operator()(Account<A>& account) const noexcept {
    for (Ledger& ledger : account.notes.ledgers) {
      ledger.close(number, max_cost, {}, [](const Refund&) { return false; });
    }
    return false;
  }
};

/// Ends a permit with its actual cost, which is not negative.
template <class Amount>
struct Settle {
  static constexpr bool keeps_rule = true;

  std::uint64_t number;
  Amount reserved;
  Amount actual;

  /// What the actual cost has above the reserved one.
  template <std::size_t count>
  [[nodiscard]] Costs<count> excess() const noexcept {
    Costs<count> result;
    for (std::size_t index = 0; index < count; ++index) {
      result[index] = std::max<Cost>(cost_at(actual, index) - cost_at(reserved, index), 0);
    }
    return result;
  }

  template <class A>
  bool operator()(Account<A>& account) const {
    // The charge comes first, because it alone can throw.
    const bool has_charged = account.run(Charge<limit_count<A>>{excess<limit_count<A>>()});
    // A refund can erase the newest charge, and with it the proof that the clock was set back.
    const Duration now = account.moment.no_sooner_than(account.counters.latest_reading).now;
    for_each_limit(account.rule, account.state,
                   [&](const auto& limit, auto& part, std::size_t index) {
                     Ledger& ledger = account.notes.ledgers[index];
                     const Cost kept = cost_at(actual, index);
                     if (kept < cost_at(reserved, index)) ledger.observe(depth(limit, part, now));
                     ledger.close(number, kept, limit.window(), [&](const Refund& refund) {
                       const bool is_returned = limit.refund(part, now, refund);
                       if (is_returned) account.counters.never_before(now);
                       return is_returned;
                     });
                   });
    return has_charged;
  }
};

struct Block {
  static constexpr bool keeps_rule = true;

  Duration length;

  [[nodiscard]] constexpr Duration end(Duration now) const noexcept {
    return length == never ? never : saturating_add(now, length);
  }

  template <class A>
  bool operator()(Account<A>& account) const noexcept {
    account.notes.blocked_until = std::max(account.notes.blocked_until, end(account.moment.now));
    return true;
  }
};

}  // namespace sluice::detail
