#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/charge_in_turn.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/policy/detail/key_locks.hpp>
#include <sluice/policy/detail/memory_table.hpp>
#include <sluice/policy/detail/policy_clock.hpp>
#include <sluice/policy/detail/rate_table.hpp>
#include <sluice/policy/detail/store.hpp>
#include <sluice/policy/options.hpp>

namespace sluice::detail {

/// A `KeyedLimiter` for each rate. A check locks its keys, so what it sees is what it can charge.
class MemoryPolicyStore final : public PolicyStore {
 public:
  explicit MemoryPolicyStore(TimeFunction now) noexcept : now_{std::move(now)} {}

  std::shared_ptr<RateTable> open(const PolicyLimit& limit, const FormerRate* former) override {
    if (former != nullptr && have_same_table_options(limit, former->limit) &&
        has_default_algorithm(limit) == has_default_algorithm(former->limit) &&
        is_on_wall_clock(limit) == is_on_wall_clock(former->limit)) {
      return former->table;
    }
    const PolicyClock clock{now_, is_on_wall_clock(limit)};
    if (has_default_algorithm(limit))
      return std::make_shared<MemoryTableOf<SlidingWindow>>(limit, clock);
    return std::make_shared<MemoryTableOf<AnyAlgorithm>>(limit, clock);
  }

  void carry_over(const PolicyLimit& limit, RateTable& table, const FormerRate& former) override {
    if (&table != former.table.get()) {
      in_memory(*former.table).copy_usage_to(in_memory(table));
    } else if (limit.rate != former.limit.rate) {
      in_memory(table).reconfigure(*limit.rate);
    }
  }

  void charge(Check& check) override {
    KeyLocks::Set keys;
    bool is_any_crowded = false;
    for (const AppliedLimit& applied : check.limits) {
      if (!applied.limit->rate) continue;
      // Limits with no key would all share one lock.
      keys.add(applied.key.empty() ? check.policy->index_of(*applied.limit)
                                   : std::hash<std::string>{}(applied.key));
      is_any_crowded |= in_memory(check.table_of(applied)).is_crowded();
    }
    const KeyLocks::Guard guard{locks_, keys};
    const PolicyClock::Pause pause;
    ChargeInTurn::run(check, !is_any_crowded);
  }

 private:
  static MemoryTable& in_memory(RateTable& table) noexcept {
    return static_cast<MemoryTable&>(table);
  }

  static bool has_default_algorithm(const PolicyLimit& limit) {
    return sliding_window_in(*limit.rate) != nullptr;
  }

  static bool is_on_wall_clock(const PolicyLimit& limit) {
    return limit.rate->needs_wall_clock() || limit.rate->is_aligned_to_clock();
  }

  TimeFunction now_;
  KeyLocks locks_;
};

}  // namespace sluice::detail
