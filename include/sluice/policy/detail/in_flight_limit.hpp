#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/clock/detail/runtime_clock.hpp>
#include <sluice/concurrency/concurrency_limiter.hpp>
#include <sluice/concurrency/slot.hpp>
#include <sluice/keyed/options.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/detail/limit_key.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// A policy's limit on requests in flight. It applies `max_keys` itself, so that a reload can
/// change that and forget nobody. Checks at the same moment can each add a key past it.
class InFlightLimit {
 public:
  InFlightLimit(const PolicyLimit& limit, const TimeFunction& now) {
    if (limit.per.empty()) whole_.emplace(Adaptive{}, RuntimeClock{now});
    reconfigure(limit.in_flight.value_or(1));
  }

  void reconfigure(Cost units) {
    if (!whole_) return keyed_.reconfigure(units);
    if (units != auto_in_flight) return timer().set_bounds({units, units});
    if (timer().is_fixed()) timer().set_bounds({});
  }

  [[nodiscard]] Cost limit() const noexcept { return whole_ ? whole_->limit() : keyed_.limit(); }

  [[nodiscard]] std::size_t size() const {
    return whole_ && whole_->in_flight() > 0 ? 1 : keyed_.size();
  }

  [[nodiscard]] Decision peek(std::string_view key, Cost cost) const {
    return whole_ ? blame_service(whole_->peek(cost)) : keyed_.peek(key, cost);
  }

  /// Sets the decision. The slot may hold nothing though the decision admits.
  Slot enter(AppliedLimit& applied) {
    if (whole_) {
      Slot slot = whole_->try_enter(applied.cost);
      applied.decision = blame_service(slot.decision());
      return slot;
    }
    const bool has_place = has_place_for(applied);
    if (!has_place && applied.limit->when_full != WhenFull::share) {
      peek_in_full_table(applied);
      return {};
    }
    Slot slot = keyed_.try_enter(has_place ? applied.key : overflow_key_, applied.cost);
    applied.decision = slot.decision();
    if (!has_place) applied.decision.reason = Reason::table_full;
    return slot;
  }

  /// Sets the decision, and takes no slot. A request that this denies never calls `enter`.
  void peek(AppliedLimit& applied) const {
    if (!has_place_for(applied)) return peek_in_full_table(applied);
    applied.decision = peek(applied.key, applied.cost);
    if (applied.decision.reason == Reason::overloaded) timer().note_denial();
  }

 private:
  [[nodiscard]] SlotTimer& timer() const noexcept {
    return *ConcurrencyAccess::state_of(*whole_).timer();
  }

  [[nodiscard]] Decision blame_service(Decision decision) const noexcept {
    if (decision.reason == Reason::over_limit && !timer().is_fixed()) {
      decision.reason = Reason::overloaded;
    }
    return decision;
  }

  [[nodiscard]] bool has_place_for(const AppliedLimit& applied) const {
    const PolicyLimit& limit = *applied.limit;
    return !limit.max_keys || keyed_.size() < *limit.max_keys || keyed_.in_flight(applied.key) > 0;
  }

  void peek_in_full_table(AppliedLimit& applied) const {
    const WhenFull choice = applied.limit->when_full;
    Decision& decision = applied.decision;
    decision = keyed_.peek(choice == WhenFull::share ? overflow_key_ : applied.key, applied.cost);
    if (decision && (choice == WhenFull::deny || choice == WhenFull::spread)) {
      decision.allowed = false;
      decision.retry_after = std::chrono::seconds{1};
    }
    decision.reason = Reason::table_full;
  }

  KeyedConcurrencyLimiter<std::string> keyed_{1, {.max_keys = std::size_t{1} << 30}};
  /// Serves a limit with no `per`. A number is both its bounds, so that a reload to "auto" or back
  /// keeps the slots.
  std::optional<ConcurrencyLimiter> whole_;
  /// Longer than any key of a request.
  std::string overflow_key_ = std::string(longest_plain_key + 2, '*');
};

}  // namespace sluice::detail
