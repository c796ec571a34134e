#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/keyed_limiter.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/charge_in_turn.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/policy/detail/key_locks.hpp>
#include <sluice/policy/detail/policy_clock.hpp>
#include <sluice/policy/detail/rate_table.hpp>
#include <sluice/policy/detail/store.hpp>
#include <sluice/policy/detail/tally.hpp>
#include <sluice/policy/options.hpp>

namespace sluice::detail {

/// A `KeyedLimiter` for each rate. A check locks its keys, so what it sees is what it can charge.
class MemoryPolicyStore final : public PolicyStore {
  using Limiter = KeyedLimiter<std::string, AnyAlgorithm, PolicyClock>;
  using Table = RateTableOf<Limiter>;

 public:
  explicit MemoryPolicyStore(TimeFunction now) noexcept : now_{std::move(now)} {}

  std::shared_ptr<RateTable> open(const PolicyLimit& limit, const FormerRate* former) override {
    if (former != nullptr && have_same_table_options(limit, former->limit) &&
        is_on_wall_clock(limit) == is_on_wall_clock(former->limit)) {
      return former->table;
    }
    const Limiter::Options options{
        .max_keys = max_keys_of(limit), .when_full = limit.when_full, .keep_idle = limit.keep_idle};
    return std::make_shared<Table>(*limit.rate, options,
                                   PolicyClock{now_, is_on_wall_clock(limit)});
  }

  /// In a new table, usage counts as if it were all spent now.
  void carry_over(const PolicyLimit& limit, RateTable& table, const FormerRate& former) override {
    Limiter& limiter = Table::limiter_of(table);
    if (&table == former.table.get()) {
      if (limit.rate != former.limit.rate) limiter.reconfigure(*limit.rate);
      return;
    }
    Table::limiter_of(*former.table)
        .for_each_usage([&](const std::string& key, const KeyUsage<1>& usage) {
          limiter.charge(key, usage.used[0]);
          limiter.block_for(key, usage.blocked_for);
        });
  }

  void charge(Check& check) override {
    KeyLocks::Set keys;
    bool is_any_crowded = false;
    for (const AppliedLimit& applied : check.limits) {
      if (!applied.limit->rate) continue;
      // Limits with no key would all share one lock.
      keys.add(applied.key.empty() ? check.policy->index_of(*applied.limit)
                                   : std::hash<std::string>{}(applied.key));
      is_any_crowded = is_any_crowded || is_crowded(check, applied);
    }
    const KeyLocks::Guard guard{locks_, keys};
    const PolicyClock::Pause pause;
    ChargeInTurn<Limiter>::run(check, !is_any_crowded);
    if (is_any_crowded) keep_final_charges(check);
  }

 private:
  static bool is_on_wall_clock(const PolicyLimit& limit) {
    return limit.rate->needs_wall_clock() || limit.rate->is_aligned_to_clock();
  }

  static std::size_t max_keys_of(const PolicyLimit& limit) noexcept {
    return limit.max_keys.value_or(Limiter::Options{}.max_keys);
  }

  /// Whether other keys may take the table's last places during this check. Each group of threads
  /// runs one check at a time.
  static bool is_crowded(const Check& check, const AppliedLimit& applied) noexcept {
    const std::size_t size = Table::limiter_of(check.table_of(applied)).size();
    return size + thread_group_count >= max_keys_of(*applied.limit);
  }

  TimeFunction now_;
  KeyLocks locks_;
};

}  // namespace sluice::detail
