#pragma once

#include <algorithm>

#include <sluice/decision.hpp>
#include <sluice/detail/store/table/key_table.hpp>
#include <sluice/keyed_limiter_options.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// What becomes of a call for whose key the table had no room.
class FullTablePolicy {
 public:
  explicit FullTablePolicy(WhenFull when_full) noexcept : when_full_{when_full} {}

  [[nodiscard]] bool admits_uncounted() const noexcept { return when_full_ == WhenFull::admit; }

  [[nodiscard]] bool turns_away(const KeyAccess& access) const noexcept {
    return !access.has_room() && when_full_ == WhenFull::deny;
  }

  [[nodiscard]] bool is_counted(const KeyAccess& access) const noexcept {
    return access.has_room() || is_shared(access);
  }

  /// Whether the overflow limit stands in for the key.
  [[nodiscard]] bool is_shared(const KeyAccess& access) const noexcept {
    return !access.has_room() && when_full_ == WhenFull::share;
  }

  /// Adds to a key's own answer what only the table knows.
  void complete(Decision& decision, const KeyAccess& access) const noexcept {
    if (access.has_room()) return;
    const Duration wait = access.wait_for_room;
    decision.reason = Reason::table_full;
    if (when_full_ == WhenFull::share) {
      decision.retry_after = std::min(decision.retry_after, wait);
    } else if (when_full_ == WhenFull::admit) {
      decision.remaining = decision.limit;
      decision.reset_after = {};
    } else {
      decision.allowed = false;
      decision.remaining = 0;
      decision.retry_after = decision.reset_after = wait;
    }
  }

 private:
  WhenFull when_full_;
};

}  // namespace sluice::detail
