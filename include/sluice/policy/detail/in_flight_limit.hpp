#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include <sluice/concurrency_limiter.hpp>
#include <sluice/decision.hpp>
#include <sluice/keyed_limiter_options.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/detail/limit_key.hpp>
#include <sluice/slot.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// A policy's limit on requests in flight. It applies `max_keys` itself, so that a reload can
/// change that and forget nobody. Checks at the same moment can each add a key past it.
class InFlightLimit {
 public:
  explicit InFlightLimit(Cost units) : limiter{units, {.max_keys = std::size_t{1} << 30}} {}

  /// Sets the decision. The slot may hold nothing though the decision admits.
  Slot enter(AppliedLimit& applied) {
    const PolicyLimit& limit = *applied.limit;
    const bool has_place =
        !limit.max_keys || limiter.size() < *limit.max_keys || limiter.in_flight(applied.key) > 0;
    Slot slot;
    if (has_place || limit.when_full == WhenFull::share) {
      slot = limiter.try_enter(has_place ? applied.key : overflow_key_, applied.cost);
      applied.decision = slot.decision();
    } else {
      applied.decision = limiter.peek(applied.key, applied.cost);
      if (applied.decision && limit.when_full == WhenFull::deny) {
        applied.decision.allowed = false;
        applied.decision.retry_after = std::chrono::seconds{1};
      }
    }
    if (!has_place) applied.decision.reason = Reason::table_full;
    return slot;
  }

  KeyedConcurrencyLimiter<std::string> limiter;

 private:
  /// Longer than any key of a request.
  std::string overflow_key_ = std::string(longest_plain_key + 2, '*');
};

}  // namespace sluice::detail
