#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/clock/detail/runtime_clock.hpp>
#include <sluice/keyed/keyed_limiter.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/charge_at_once.hpp>
#include <sluice/policy/detail/charge_in_turn.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/policy/detail/key_locks.hpp>
#include <sluice/policy/detail/rate_table.hpp>
#include <sluice/policy/detail/store.hpp>
#include <sluice/policy/detail/switchable_clock.hpp>
#include <sluice/policy/detail/tally.hpp>
#include <sluice/policy/options.hpp>

namespace sluice::detail {

/// A `KeyedLimiter` for each rate. A check holds or locks its keys, so what it sees is what it can
/// charge. A reload changes a table in place, so its keys keep their times and their permits.
class MemoryPolicyStore final : public PolicyStore {
  struct Limiter : KeyedLimiter<std::string, AnyAlgorithm, SwitchableClock> {
    using KeyedLimiter::KeyedLimiter;

    auto& table() noexcept { return store_.table(); }

    /// The wall clock may be behind by now. To follow that step a shard must know the time before
    /// it, which calls on a steady clock need not have noted. The `reconfigure` that follows closes
    /// any shard that a `peek` has opened meanwhile.
    void follow_wall_clock(bool follows) {
      table().for_each_shard([](auto& keys, Duration now) { keys.note_reading(now); });
      clock().follow_wall_clock(follows);
    }
  };

 public:
  explicit MemoryPolicyStore(TimeFunction now) noexcept : now_{std::move(now)} {}

  static Limiter& limiter_in(RateTable& table) noexcept {
    return RateTableOf<Limiter>::limiter_in(table);
  }

  std::shared_ptr<RateTable> open(const PolicyLimit& limit, TableRole /*role*/,
                                  const FormerRate* former) override {
    if (former != nullptr) return former->table;
    return std::make_shared<RateTableOf<Limiter>>(*limit.rate, options_of(limit),
                                                  SwitchableClock{now_, is_on_wall_clock(limit)});
  }

  void carry_over(const PolicyLimit& limit, RateTable& table, const FormerRate& former) override {
    Limiter& limiter = limiter_in(table);
    if (!have_same_table_options(limit, former.limit))
      limiter.table().set_options(options_of(limit));
    if (limit.rate == former.limit.rate) return;
    limiter.follow_wall_clock(is_on_wall_clock(limit));
    limiter.reconfigure(*limit.rate);
  }

  void charge(Check& check) override {
    if (ChargeAtOnce<MemoryPolicyStore>::run(check, locks_)) return;
    KeyLocks::Set keys;
    bool is_any_crowded = false;
    for (const AppliedLimit& applied : check.limits) {
      if (!applied.limit->rate) continue;
      auto& table = limiter_in(check.table_of(applied)).table();
      keys.add(table.hash_of(applied.key));
      // Other keys may take the last places meanwhile. Each group of threads runs one check at a
      // time.
      is_any_crowded |= table.size() + thread_group_count >= max_keys_of(*applied.limit);
    }
    const KeyLocks::Guard guard{locks_, keys};
    const RuntimeClock::Pause pause;
    ChargeInTurn<MemoryPolicyStore>::run(check, !is_any_crowded);
  }

 private:
  static std::size_t max_keys_of(const PolicyLimit& limit) noexcept {
    return limit.max_keys.value_or(Limiter::Options{}.max_keys);
  }

  static Limiter::Options options_of(const PolicyLimit& limit) noexcept {
    return {
        .max_keys = max_keys_of(limit), .when_full = limit.when_full, .keep_idle = limit.keep_idle};
  }

  static bool is_on_wall_clock(const PolicyLimit& limit) {
    return limit.rate->needs_wall_clock() || limit.rate->is_aligned_to_clock();
  }

  TimeFunction now_;
  KeyLocks locks_;
};

}  // namespace sluice::detail
