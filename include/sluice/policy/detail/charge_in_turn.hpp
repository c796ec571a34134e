#pragma once

#include <algorithm>
#include <utility>

#include <sluice/base/exceptions.hpp>
#include <sluice/base/scope_exit.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/check.hpp>

namespace sluice::detail {

/// Charges a request to all of its limits or to none, where calls are cheap enough to make one
/// after the other. It looks before it charges, so that a flood of denied requests never holds the
/// quota of others. `Store::with_limiter(limit, table, use)` calls `use` with a rate's limiter.
template <class Store>
class ChargeInTurn {
 public:
  /// `is_peek_final` promises that a limit which had room still has it when it is charged. Without
  /// that, earlier charges take permits, so that they can be undone.
  static void run(Check& check, bool is_peek_final) {
    ChargeInTurn charge{check};
    bool is_whole = false;
    const ScopeExit undo{[&] {
      if (!is_whole || check.is_denied) charge.refund_all();
    }};
    charge.decide_enforced(is_peek_final);
    charge.decide_shadows_and_block();
    is_whole = true;
    if (!is_peek_final && !check.is_denied) charge.close_final_permits();
  }

 private:
  explicit ChargeInTurn(Check& check) noexcept : check_{check} {}

  static bool is_enforced(const AppliedLimit& applied) noexcept {
    return applied.limit->rate && !applied.limit->shadow;
  }

  void decide_enforced(bool is_peek_final) {
    const AppliedLimit* last = nullptr;
    const bool has_only_rates = std::ranges::none_of(check_.limits, Check::is_ban_or_in_flight);
    bool has_room = true;
    for (const AppliedLimit& applied : check_.limits) {
      if (!is_enforced(applied)) continue;
      // What is taken first needs no look, since nothing has to be undone if it has no room.
      const bool is_first = last == nullptr && has_only_rates;
      has_room = has_room && (is_first || fits(applied));
      last = &applied;
    }
    for (AppliedLimit& applied : check_.limits) {
      if (!has_room && is_enforced(applied)) peek(applied);
    }
    const bool is_denied_by_rate = check_.is_denied;
    if (!has_only_rates) check_.decide_bans_and_slots();
    if (is_denied_by_rate) return;
    for (AppliedLimit& applied : check_.limits) {
      if (!is_enforced(applied)) continue;
      check_.is_denied ? peek(applied) : take(applied, !is_peek_final && &applied != last);
    }
  }

  void decide_shadows_and_block() {
    for (AppliedLimit& applied : check_.limits) {
      const PolicyLimit& limit = *applied.limit;
      if (!limit.rate) continue;
      if (limit.shadow) check_.is_denied ? peek(applied) : take(applied, false);
      const auto block = [&](auto& limiter) {
        return limiter.block_for(applied.key, limit.block_for.get());
      };
      if (Check::starts_block(applied) && with_limiter(applied, block)) Check::note_block(applied);
    }
  }

  template <class Use>
  auto with_limiter(const AppliedLimit& applied, Use use) const {
    return Store::with_limiter(*applied.limit, check_.table_of(applied), use);
  }

  /// The verdict of `peek`, for less work.
  [[nodiscard]] bool fits(const AppliedLimit& applied) const {
    const auto remaining = [&](auto& limiter) { return limiter.remaining(applied.key); };
    return applied.cost >= 0 && with_limiter(applied, remaining) >= applied.cost;
  }

  void peek(AppliedLimit& applied) {
    applied.decision = check_.table_of(applied).peek(applied.key, applied.cost);
    check_.note(applied);
  }

  void take(AppliedLimit& applied, bool may_be_undone) {
    if (may_be_undone || applied.limit->count != Counted::all) {
      check_.charges.reserve(check_.limits.size());  // before the charge, since it can throw
      Permit<> permit = with_limiter(
          applied, [&](auto& limiter) { return limiter.try_reserve(applied.key, applied.cost); });
      applied.decision = permit.decision();
      check_.charges.push_back({&applied, std::move(permit)});
    } else {
      with_limiter(applied, [&](auto& limiter) {
        applied.decision = limiter.try_acquire(applied.key, applied.cost);
      });
    }
    check_.note(applied);
  }

  /// Those that were taken only in case of a denial. A file remembers few permits for a key.
  void close_final_permits() {
    std::erase_if(check_.charges, [](const Check::OpenCharge& charge) {
      return charge.applied->limit->count == Counted::all;
    });
  }

  void refund_all() noexcept {
    for (Check::OpenCharge& charge : check_.charges) {
      try_quietly([&] { charge.refund([](bool /*is_recorded*/) {}); });
    }
    check_.charges.clear();
  }

  Check& check_;
};

}  // namespace sluice::detail
