#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include <sluice/concurrency/slot.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/compiled_policy.hpp>
#include <sluice/policy/detail/tally.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// One request on its way through a policy, and what it holds afterwards.
struct Check {
  /// A charge that may have to be given back.
  struct OpenCharge {
    AppliedLimit* applied;
    Permit<> permit;

    /// It does not wait for Redis. `done` is called once the store has answered.
    template <class Done>
    void refund(Done done) {
      if (!permit.is_open()) return done(false);
      Decision& decision = applied->decision;
      decision.remaining = std::min(decision.remaining + applied->cost, decision.limit);
      if (decision.remaining == decision.limit) decision.reset_after = {};
      permit.settle_async(Cost{0}, std::move(done));
    }
  };

  /// It comes first, so that the limiters outlive the permits.
  std::shared_ptr<const CompiledPolicy> policy;
  std::vector<AppliedLimit> limits;
  std::vector<OpenCharge> charges;
  std::vector<Slot> slots;
  bool is_exempt = false;
  bool is_denied = false;

  [[nodiscard]] RateTable& table_of(const AppliedLimit& applied) const noexcept {
    return *(*policy)[*applied.limit].table;
  }

  void note(const AppliedLimit& applied) noexcept {
    is_denied = is_denied || (!applied.decision && !applied.limit->shadow);
  }

  /// Decides the limits that need no store: `deny` and `in_flight`. Call it once the rates are
  /// known to have room, or to have none. It looks before it takes a slot, so that a flood of
  /// denied requests never holds the slots of others.
  void decide_bans_and_slots() {
    const auto count = std::ranges::count_if(limits, is_ban_or_in_flight);
    if (count == 0) return;
    if (is_denied || count > 1) judge_bans_and_slots(false);
    if (!is_denied) judge_bans_and_slots(true);
    if (is_denied) free_slots();
  }

  [[nodiscard]] static bool is_ban_or_in_flight(const AppliedLimit& applied) noexcept {
    return !applied.limit->rate;
  }

  /// Whether a limit's decision starts a block. During one the reason is `blocked`.
  [[nodiscard]] static bool starts_block(const AppliedLimit& applied) noexcept {
    return applied.decision.reason == Reason::over_limit &&
           applied.limit->block_for.get() > Duration{};
  }

  static void note_block(AppliedLimit& applied) noexcept {
    Decision& decision = applied.decision;
    decision.remaining = 0;
    decision.retry_after = std::max(decision.retry_after, applied.limit->block_for.get());
    decision.reset_after = std::max(decision.reset_after, decision.retry_after);
  }

  /// Call it once every limit has decided. It counts the outcomes, and frees a denial's slots.
  void conclude() noexcept {
    const std::size_t group = this_thread_group();
    for (AppliedLimit& applied : limits) {
      applied.decision.limit_index = static_cast<int>(policy->index_of(*applied.limit));
      (*policy)[*applied.limit].tally->add(group, outcome_of(applied));
    }
    const Tally::Outcome verdict = is_denied ? Tally::denied : Tally::admitted;
    policy->tally->add(group, is_exempt ? Tally::exempt : verdict);
    if (is_denied) free_slots();
  }

 private:
  void judge_bans_and_slots(bool takes_slots) {
    for (AppliedLimit& applied : limits) {
      if (applied.limit->rate) continue;
      if (applied.limit->deny) {
        applied.decision = denial_for_good;
      } else if (takes_slots) {
        slots.push_back((*policy)[*applied.limit].in_flight->enter(applied));
      } else {
        (*policy)[*applied.limit].in_flight->peek(applied);
      }
      note(applied);
    }
  }

  void free_slots() noexcept {
    if (slots.empty()) return;
    slots.clear();
    for (AppliedLimit& applied : limits) {
      if (applied.limit->in_flight && applied.decision.reason == Reason::admitted) {
        applied.decision.remaining += applied.cost;
      }
    }
  }

  [[nodiscard]] Tally::Outcome outcome_of(const AppliedLimit& applied) const noexcept {
    if (applied.decision.reason == Reason::table_full) return Tally::table_full;
    if (applied.decision.reason == Reason::store_unavailable) return Tally::store_unavailable;
    if (!applied.decision) return applied.limit->shadow ? Tally::shadow_denied : Tally::denied;
    return is_denied ? Tally::denied_by_another : Tally::admitted;
  }
};

}  // namespace sluice::detail
