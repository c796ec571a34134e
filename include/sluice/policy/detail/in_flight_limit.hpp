#pragma once

#include <chrono>
#include <cstddef>
#include <string>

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
  explicit InFlightLimit(Cost units) : limiter{units, {.max_keys = std::size_t{1} << 30}} {}

  /// Sets the decision. The slot may hold nothing though the decision admits.
  Slot enter(AppliedLimit& applied) {
    const bool has_place = has_place_for(applied);
    if (!has_place && applied.limit->when_full != WhenFull::share) {
      peek_in_full_table(applied);
      return {};
    }
    Slot slot = limiter.try_enter(has_place ? applied.key : overflow_key_, applied.cost);
    applied.decision = slot.decision();
    if (!has_place) applied.decision.reason = Reason::table_full;
    return slot;
  }

  /// Sets the decision, and takes no slot.
  void peek(AppliedLimit& applied) const {
    if (!has_place_for(applied)) return peek_in_full_table(applied);
    applied.decision = limiter.peek(applied.key, applied.cost);
  }

  KeyedConcurrencyLimiter<std::string> limiter;

 private:
  [[nodiscard]] bool has_place_for(const AppliedLimit& applied) const {
    const PolicyLimit& limit = *applied.limit;
    return !limit.max_keys || limiter.size() < *limit.max_keys ||
           limiter.in_flight(applied.key) > 0;
  }

  void peek_in_full_table(AppliedLimit& applied) const {
    const WhenFull choice = applied.limit->when_full;
    Decision& decision = applied.decision;
    decision = limiter.peek(choice == WhenFull::share ? overflow_key_ : applied.key, applied.cost);
    if (decision && (choice == WhenFull::deny || choice == WhenFull::spread)) {
      decision.allowed = false;
      decision.retry_after = std::chrono::seconds{1};
    }
    decision.reason = Reason::table_full;
  }

  /// Longer than any key of a request.
  std::string overflow_key_ = std::string(longest_plain_key + 2, '*');
};

}  // namespace sluice::detail
