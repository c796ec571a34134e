#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/account.hpp>
#include <sluice/detail/operation/needs.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/detail/store/clock_pairing.hpp>
#include <sluice/detail/store/locked/locked_store.hpp>
#include <sluice/detail/store/open_permit.hpp>
#include <sluice/detail/store/table/full_table_policy.hpp>
#include <sluice/detail/store/table/key_hash.hpp>
#include <sluice/detail/store/table/key_table.hpp>
#include <sluice/keyed_limiter_options.hpp>
#include <sluice/lock/lock.hpp>
#include <sluice/lock/mutex.hpp>
#include <sluice/permit.hpp>
#include <sluice/seeded_hash.hpp>
#include <sluice/units.hpp>

namespace sluice {

/// One limit for each key, in bounded memory. A key is dropped only once its state equals a fresh
/// one, so nobody is ever forgiven; ordinary calls do that, a little at a time.
///
/// A call may bring its own rule, last. A key's usage carries over when its rule changes, and a
/// call that brings none uses the limiter's. Unless the lock is `NoLock`, any thread may make any
/// call.
template <class K, LimitAlgorithm A = RingWindow, TimeSource C = SteadyClock, LockPolicy L = Mutex,
          class Hash = SeededHash>
class KeyedLimiter {
  static_assert(detail::Lockable<L>,
                "sluice: a table of keys cannot be lock-free. Use SpinLock, Mutex or NoLock.");
  static_assert(detail::HashFor<Hash, K>,
                "sluice: this key cannot be hashed. Specialise std::hash for it, or pass a hash as "
                "KeyedLimiter's fifth template argument.");
  static_assert(!detail::borrows_text<K>,
                "sluice: a KeyedLimiter owns its keys. Use std::string; calls take a string_view.");
  static_assert(std::equality_comparable<K> && std::is_nothrow_move_constructible_v<K>,
                "sluice: a key needs operator== and a move constructor that does not throw.");

 public:
  using Key = K;
  using Algorithm = A;
  using Clock = C;
  using Lock = L;
  using Options = KeyedLimiterOptions<A>;
  /// How calls take a key: a `std::string_view` for a string, else a `const Key&`.
  using KeyView = detail::KeyView<Key, Hash>;

  explicit KeyedLimiter(const A& rule,
                        const Options& options = {}) requires std::default_initializable<C>
      : KeyedLimiter{rule, options, C{}} {}

  template <std::same_as<C> SameClock>  // a template, so that `{}` means the options
  KeyedLimiter(const A& rule, SameClock clock) : KeyedLimiter{rule, {}, std::move(clock)} {}

  KeyedLimiter(const A& rule, const Options& options, C clock, Hash hash = {})
      : table_{detail::paired_with<C>(rule), detail::checked_table(options).max_keys,
               std::move(clock), std::move(hash)},
        when_full_{options.when_full},
        has_overflow_rule_{options.overflow.has_value()},
        overflow_{detail::paired_with<C>(options.overflow ? *options.overflow : rule)} {}

  /// Only compile errors that say what to do.
  KeyedLimiter(const A& rule, detail::OtherClock<C> mistake);
  KeyedLimiter(const A& rule, const Options& options, detail::OtherClock<C> mistake);

  KeyedLimiter(const KeyedLimiter&) = delete;
  KeyedLimiter& operator=(const KeyedLimiter&) = delete;
  ~KeyedLimiter() = default;

  /// Charges the key 1 if it fits.
  [[nodiscard]] bool allow(KeyView key) { return admit(key, Cost{1}, nullptr); }

  [[nodiscard]] bool allow(KeyView key, const A& rule) requires AdjustableAlgorithm<A> {
    return admit(key, Cost{1}, own(rule));
  }

  /// Charges the key all of `cost` or nothing. The fast path: it computes only the verdict.
  template <CostFor<A> N = CostOf<A>>
  [[nodiscard]] bool allow_n(KeyView key, N cost) {
    return admit(key, detail::to_amount(cost), nullptr);
  }

  template <CostFor<A> N = CostOf<A>>
  [[nodiscard]] bool allow_n(KeyView key, N cost, const A& rule) requires AdjustableAlgorithm<A> {
    return admit(key, detail::to_amount(cost), own(rule));
  }

  /// As `allow_n`, and says why, what is left, and when to retry.
  template <CostFor<A> N = CostOf<A>>
  Decision try_acquire(KeyView key, N cost) {
    return acquire(key, detail::to_amount(cost), nullptr);
  }

  template <CostFor<A> N = CostOf<A>>
  Decision try_acquire(KeyView key, N cost, const A& rule) requires AdjustableAlgorithm<A> {
    return acquire(key, detail::to_amount(cost), own(rule));
  }

  Decision try_acquire(KeyView key) { return try_acquire(key, 1); }

  /// Charges the key as much of `cost` as fits now, and returns that.
  template <WholeNumber N>
  [[nodiscard]] Cost try_acquire_up_to(KeyView key, N cost) {
    return acquire_up_to(key, detail::to_cost(cost), nullptr);
  }

  template <WholeNumber N>
  [[nodiscard]] Cost try_acquire_up_to(KeyView key, N cost,
                                       const A& rule) requires AdjustableAlgorithm<A> {
    return acquire_up_to(key, detail::to_cost(cost), own(rule));
  }

  /// As `try_acquire`, for a charge that can be corrected later. The permit owns its key.
  template <CostFor<A> N = CostOf<A>>
  PermitFor<N> try_reserve(KeyView key, N cost) {
    return reserve(key, detail::to_amount(cost), nullptr);
  }

  template <CostFor<A> N = CostOf<A>>
  PermitFor<N> try_reserve(KeyView key, N cost, const A& rule) requires AdjustableAlgorithm<A> {
    return reserve(key, detail::to_amount(cost), own(rule));
  }

  Permit<> try_reserve(KeyView key) { return try_reserve(key, 1); }

  /// Counts a cost that was spent anyway, even past the limit. A negative cost changes nothing.
  /// False if the table is full and the key new, unless an overflow limit takes the cost.
  template <CostFor<A> N = CostOf<A>>
  bool charge(KeyView key, N cost) {
    return overdraw(key, detail::to_amount(cost), nullptr);
  }

  template <CostFor<A> N = CostOf<A>>
  bool charge(KeyView key, N cost, const A& rule) requires AdjustableAlgorithm<A> {
    return overdraw(key, detail::to_amount(cost), own(rule));
  }

  /// Denies the key every cost above 0 with `Reason::blocked` for this long. It never shortens a
  /// block, and a blocked key is live. False if the table is full and the key new.
  template <ChronoDuration D>
  bool block_for(KeyView key, D length) {
    const detail::Block block{detail::to_duration(length)};
    return block.length.count() <= 0 || table_.update(key, nullptr, block).has_room();
  }

  /// Changes the limiter's rule. Each key's usage carries over, and a key under a call's own rule
  /// keeps that. It visits every key; other calls wait for one shard at a time.
  void reconfigure(const A& rule) requires AdjustableAlgorithm<A> {
    const std::lock_guard guard{reconfiguring_};
    static_cast<void>(detail::paired_with<C>(rule));
    table_.for_each_shard([&](auto& keys, Duration now) { keys.reconfigure(rule, now); });
    if (!has_overflow_rule_) overflow_.reconfigure(table_.clock(), rule);
  }

  /// The `allowed` and `retry_after` that `try_acquire` would give. It changes no key.
  template <CostFor<A> N = CostOf<A>>
  Decision peek(KeyView key, N cost) const {
    return preview(key, detail::to_amount(cost), nullptr);
  }

  template <CostFor<A> N = CostOf<A>>
  Decision peek(KeyView key, N cost, const A& rule) const requires AdjustableAlgorithm<A> {
    return preview(key, detail::to_amount(cost), own(rule));
  }

  Decision peek(KeyView key) const { return peek(key, 1); }

  /// What `peek(key, 0)` would say of each limit of an `AllOf`, were it alone.
  [[nodiscard]] std::array<Decision, limit_count<A>> peek_each(KeyView key) const {
    std::array<Decision, limit_count<A>> decisions{};
    table_.inspect(key, nullptr, detail::PreviewEach<Cost, limit_count<A>>{decisions, 0}, false);
    return decisions;
  }

  /// What is left of the key's quota under the limiter's rule. Under `AllOf` this and `used` speak
  /// of one cost for all limits; where their units differ, use `peek_each`.
  [[nodiscard]] Cost remaining(KeyView key) const {
    Cost left = 0;
    const detail::KeyAccess access =
        table_.inspect(key, nullptr, detail::ReadRemaining{left}, true);
    if (when_full_.is_shared(access))
      overflow_.inspect(table_.clock(), detail::ReadRemaining{left});
    return when_full_.turns_away(access) ? 0 : left;
  }

  /// The cost that counts against the key now.
  [[nodiscard]] Cost used(KeyView key) const {
    Cost usage = 0;
    table_.inspect(key, nullptr, detail::ReadUsage{usage}, false);
    return usage;
  }

  /// Forgives one key.
  void reset(KeyView key) { table_.erase(key); }

  /// Forgives every key, and frees their memory.
  void clear() {
    table_.for_each_shard([](auto& keys, Duration) { keys.clear(); });
    overflow_.reset();
  }

  /// The keys held: the live ones, and those that have expired but are not yet dropped.
  [[nodiscard]] std::size_t size() const noexcept { return table_.size(); }

  /// Drops every key that has expired, and frees the memory that a spike left. Other calls wait for
  /// one shard at a time.
  void shrink_to_fit() {
    table_.for_each_shard([](auto& keys, Duration now) {
      for (std::size_t block = 0; block < keys.block_count(); ++block) {
        keys.sweep(block, now);
      }
      keys.shrink(now);
    });
  }

  /// Calls `visit(key, used)` for each live key, in no order. It gets copies, and holds no lock, so
  /// it may call the limiter.
  template <std::invocable<const Key&, Cost> Visit>
  void for_each(Visit visit) const {
    for (std::size_t shard = 0; shard < table_.shard_count(); ++shard) {
      std::vector<std::pair<Key, Cost>> live;
      table_.with_shard(shard, [&](auto& keys, Duration now) {
        keys.for_each_live(now, [&](const Key& key, Cost usage) { live.emplace_back(key, usage); });
      });
      for (const auto& [key, usage] : live) {
        visit(key, usage);
      }
    }
  }

  [[nodiscard]] A rule() const {
    return table_.with_shard(0, [](auto& keys, Duration) { return keys.rule(); });
  }

  [[nodiscard]] C& clock() const noexcept { return table_.clock(); }
  [[nodiscard]] Hash hash_function() const { return table_.hash(); }

  /// The heap memory of the table, its states and its string keys. It visits every key.
  [[nodiscard]] std::size_t state_bytes() const { return table_.heap_bytes(); }

 private:
  static const A* own(const A& rule) { return &detail::paired_with<C>(rule); }

  template <class Amount>
  SLUICE_INLINE bool admit(KeyView key, const Amount& amount, const A* rule) {
    if (detail::sign_of(amount) <= 0) return detail::sign_of(amount) == 0;
    const detail::Admit<Amount> step{amount};
    const detail::KeyAccess access = table_.update(key, rule, step);
    if (access.has_room()) [[likely]] {
      return access.result;
    }
    return when_full_.is_shared(access) ? overflow_.update(table_.clock(), step)
                                        : when_full_.admits_uncounted();
  }

  /// Runs a step on the key, or on the overflow limit where that stands in for it.
  template <class Step>
  detail::KeyAccess update(KeyView key, const A* rule, const Step& step) {
    const detail::KeyAccess access = table_.update(key, rule, step);
    if (when_full_.is_shared(access)) overflow_.update(table_.clock(), step);
    return access;
  }

  template <class Amount>
  Decision acquire(KeyView key, const Amount& amount, const A* rule) {
    if (detail::sign_of(amount) <= 0) return preview(key, amount, rule);
    Decision decision;
    when_full_.complete(decision, update(key, rule, detail::Acquire<Amount>{decision, amount}));
    return decision;
  }

  Cost acquire_up_to(KeyView key, Cost cost, const A* rule) {
    if (cost <= 0) return 0;
    Cost granted = 0;
    const detail::KeyAccess access = update(key, rule, detail::AcquireUpTo{granted, cost});
    return when_full_.turns_away(access) ? 0 : granted;
  }

  template <class Amount>
  bool overdraw(KeyView key, const Amount& amount, const A* rule) {
    if constexpr (detail::needs_charge<A>()) {
      return detail::sign_of(amount) <= 0 ||
             when_full_.is_counted(update(key, rule, detail::Charge<limit_count<A>>{amount}));
    } else {
      return false;
    }
  }

  /// Where a permit was charged.
  struct Payer {
    KeyedLimiter* limiter;
    Key key;
    std::optional<A> rule;  // for a key that has expired by the time that it owes more
    bool is_overflow = false;

    template <class Step>
    bool operator()(Step step) const {
      if (!is_overflow) {
        const detail::KeyAccess access = limiter->table_.update(key, rule ? &*rule : nullptr, step);
        if (!limiter->when_full_.is_shared(access)) return access.has_room();
        step.number = 0;  // the overflow limit numbers its own permits
      }
      limiter->overflow_.update(limiter->table_.clock(), step);
      return true;
    }
  };

  template <class Amount>
  Permit<Amount> reserve(KeyView key, const Amount& amount, const A* rule) {
    if constexpr (detail::needs_refund<A>()) {
      auto permit = detail::blank_permit(amount, Payer{this, Key(key), {}});
      if (rule != nullptr) permit->run.rule = *rule;
      if (detail::sign_of(amount) <= 0) return {preview(key, amount, rule), std::move(permit)};
      Decision decision;
      std::uint64_t number = 0;
      const detail::KeyAccess access =
          update(key, rule, detail::Reserve<Amount>{{decision, amount}, number});
      when_full_.complete(decision, access);
      permit->run.is_overflow = when_full_.is_shared(access);
      if (decision && when_full_.is_counted(access)) permit->number = number;
      return {decision, std::move(permit)};
    } else {
      return {};
    }
  }

  template <class Amount>
  Decision preview(KeyView key, const Amount& amount, const A* rule) const {
    Decision decision;
    const detail::Preview<Amount> step{decision, amount};
    const detail::KeyAccess access = table_.inspect(key, rule, step, detail::sign_of(amount) > 0);
    if (when_full_.is_shared(access)) overflow_.inspect(table_.clock(), step);
    when_full_.complete(decision, access);
    return decision;
  }

  mutable detail::KeyTable<Key, A, C, L, Hash> table_;
  detail::FullTablePolicy when_full_;
  bool has_overflow_rule_;
  L reconfiguring_{};
  detail::LockedCell<A, L> overflow_;
};

}  // namespace sluice
