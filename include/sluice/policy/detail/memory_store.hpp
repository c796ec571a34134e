#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/clock/detail/runtime_clock.hpp>
#include <sluice/keyed/keyed_limiter.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/charge_in_turn.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/policy/detail/key_locks.hpp>
#include <sluice/policy/detail/rate_table.hpp>
#include <sluice/policy/detail/store.hpp>
#include <sluice/policy/detail/tally.hpp>
#include <sluice/policy/options.hpp>

namespace sluice::detail {

/// A `KeyedLimiter` for each rate. A check locks its keys, so what it sees is what it can charge.
class MemoryPolicyStore final : public PolicyStore {
  template <class A>
  using Table = RateTableOf<KeyedLimiter<std::string, A, RuntimeClock>>;

 public:
  explicit MemoryPolicyStore(TimeFunction now) noexcept : now_{std::move(now)} {}

  /// The default algorithm is faster and smaller by its own type.
  template <class Use>
  static auto with_limiter(const PolicyLimit& limit, RateTable& table, Use use) {
    if (has_default_algorithm(limit)) return use(Table<SlidingWindow>::limiter_in(table));
    return use(Table<AnyAlgorithm>::limiter_in(table));
  }

  std::shared_ptr<RateTable> open(const PolicyLimit& limit, const FormerRate* former) override {
    if (former != nullptr && have_same_table_options(limit, former->limit) &&
        has_default_algorithm(limit) == has_default_algorithm(former->limit) &&
        is_on_wall_clock(limit) == is_on_wall_clock(former->limit)) {
      return former->table;
    }
    return has_default_algorithm(limit) ? make_table(limit, SlidingWindow{limit.rate->rate()})
                                        : make_table(limit, *limit.rate);
  }

  void carry_over(const PolicyLimit& limit, RateTable& table, const FormerRate& former) override {
    if (&table != former.table.get()) return copy_usage(former, limit, table);
    if (limit.rate == former.limit.rate) return;
    if (!has_default_algorithm(limit)) {
      return Table<AnyAlgorithm>::limiter_in(table).reconfigure(*limit.rate);
    }
    Table<SlidingWindow>::limiter_in(table).reconfigure(limit.rate->rate());
  }

  void charge(Check& check) override {
    KeyLocks::Set keys;
    bool is_any_crowded = false;
    for (const AppliedLimit& applied : check.limits) {
      if (!applied.limit->rate) continue;
      // Limits with no key would all share one lock.
      keys.add(applied.key.empty() ? check.policy->index_of(*applied.limit)
                                   : std::hash<std::string>{}(applied.key));
      // Other keys may take the last places meanwhile. Each group of threads runs one check at a
      // time.
      is_any_crowded |=
          *check.table_of(applied).size() + thread_group_count >= max_keys_of(*applied.limit);
    }
    const KeyLocks::Guard guard{locks_, keys};
    const RuntimeClock::Pause pause;
    ChargeInTurn<MemoryPolicyStore>::run(check, !is_any_crowded);
  }

 private:
  static bool has_default_algorithm(const PolicyLimit& limit) {
    return limit.rate->visit([]<class A>(const A&) { return std::same_as<A, SlidingWindow>; });
  }

  static std::size_t max_keys_of(const PolicyLimit& limit) noexcept {
    return limit.max_keys.value_or(KeyedLimiterOptions<SlidingWindow>{}.max_keys);
  }

  template <class A>
  std::shared_ptr<RateTable> make_table(const PolicyLimit& limit, const A& rule) const {
    const KeyedLimiterOptions<A> options{
        .max_keys = max_keys_of(limit), .when_full = limit.when_full, .keep_idle = limit.keep_idle};
    return std::make_shared<Table<A>>(rule, options, RuntimeClock{now_, is_on_wall_clock(limit)});
  }

  /// In the new table, usage counts as if it were all spent now. Where that table is too small,
  /// blocked keys come first, and the keys that are left over are forgotten.
  static void copy_usage(const FormerRate& former, const PolicyLimit& limit, RateTable& table) {
    // On a clock that stands still no block ends between the two passes.
    const RuntimeClock::Pause pause;
    for (const bool is_blocked : {true, false}) {
      const auto copy = [&](const std::string& key, const KeyUsage<1>& usage) {
        if ((usage.blocked_for > Duration{}) != is_blocked || table.size() >= max_keys_of(limit)) {
          return;
        }
        with_limiter(limit, table, [&](auto& limiter) {
          limiter.charge(key, usage.used[0]);
          limiter.block_for(key, usage.blocked_for);
        });
      };
      with_limiter(former.limit, *former.table,
                   [&](auto& limiter) { limiter.for_each_usage(copy); });
    }
  }

  static bool is_on_wall_clock(const PolicyLimit& limit) {
    return limit.rate->needs_wall_clock() || limit.rate->is_aligned_to_clock();
  }

  TimeFunction now_;
  KeyLocks locks_;
};

}  // namespace sluice::detail
