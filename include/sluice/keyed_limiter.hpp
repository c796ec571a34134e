#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/clock_pairing.hpp>
#include <sluice/detail/compiler.hpp>
#include <sluice/detail/decide.hpp>
#include <sluice/detail/keys/key_hash.hpp>
#include <sluice/detail/keys/key_table.hpp>
#include <sluice/detail/locked_cell.hpp>
#include <sluice/detail/refuse.hpp>
#include <sluice/detail/saturate.hpp>
#include <sluice/lock/lock.hpp>
#include <sluice/lock/mutex.hpp>
#include <sluice/units.hpp>

namespace sluice {

/// What happens to a new key while the table is full of live ones. Whatever the verdict, its reason
/// is `Reason::table_full`.
enum class WhenFull : std::uint8_t {
  deny,   ///< Until the first key expires, which `retry_after` tells.
  admit,  ///< Without counting.
  share,  ///< All such keys share one overflow limit.
};

template <LimitAlgorithm A>
struct KeyedLimiterOptions {
  /// The most keys held at once. Memory grows with the keys, not with this.
  std::size_t max_keys = 1'000'000;
  WhenFull when_full = WhenFull::deny;
  /// The rule of `WhenFull::share`. By default, the rule of one key.
  std::optional<A> overflow{};
};

/// One limit for each key, in bounded memory. A key is dropped only once its state equals a fresh
/// one, so nobody is ever forgiven; ordinary calls do that, a little at a time.
///
/// A call may bring its own rule, last. A key's usage carries over when its rule changes, and a
/// call that brings none uses the limiter's. Unless the lock is `NoLock`, any thread may make any
/// call.
template <class Key, LimitAlgorithm A = RingWindow, TimeSource C = SteadyClock,
          LockPolicy L = Mutex, class Hash = SeededHash>
class KeyedLimiter {
  static_assert(detail::Lockable<L>,
                "sluice: a table of keys cannot be lock-free. Use SpinLock, Mutex or NoLock.");
  static_assert(detail::HashFor<Hash, Key>,
                "sluice: this key cannot be hashed. Specialise std::hash for it, or pass a hash as "
                "KeyedLimiter's fifth template argument.");
  static_assert(!std::same_as<Key, std::string_view> && !std::same_as<Key, const char*>,
                "sluice: a KeyedLimiter owns its keys. Use std::string; calls take a string_view.");
  static_assert(std::equality_comparable<Key> && std::is_nothrow_move_constructible_v<Key>,
                "sluice: a key needs operator== and a move constructor that does not throw.");

 public:
  using Options = KeyedLimiterOptions<A>;
  /// How calls take a key: a `std::string_view` for a string, else a `const Key&`.
  using KeyView = detail::KeyView<Key, Hash>;

  explicit KeyedLimiter(const A& algorithm,
                        const Options& options = {}) requires std::default_initializable<C>
      : KeyedLimiter{algorithm, options, C{}} {}

  template <std::same_as<C> SameClock>  // a template, so that `{}` means the options
  KeyedLimiter(const A& algorithm, SameClock clock)
      : KeyedLimiter{algorithm, {}, std::move(clock)} {}

  KeyedLimiter(const A& algorithm, const Options& options, C clock, Hash hash = {})
      : table_{detail::paired_with<C>(algorithm), checked(options).max_keys, std::move(clock),
               std::move(hash)},
        when_full_{options.when_full},
        overflow_{detail::paired_with<C>(options.overflow ? *options.overflow : algorithm)} {}

  KeyedLimiter(const KeyedLimiter&) = delete;
  KeyedLimiter& operator=(const KeyedLimiter&) = delete;
  ~KeyedLimiter() = default;

  /// Charges the key 1 if it fits.
  [[nodiscard]] bool allow(KeyView key) { return admit(key, 1, nullptr); }

  [[nodiscard]] bool allow(KeyView key, const A& rule) requires AdjustableAlgorithm<A> {
    return admit(key, 1, own(rule));
  }

  /// Charges the key all of `cost` or nothing. The fast path: it computes only the verdict.
  template <WholeNumber N>
  [[nodiscard]] bool allow_n(KeyView key, N cost) {
    return admit(key, detail::to_cost(cost), nullptr);
  }

  template <WholeNumber N>
  [[nodiscard]] bool allow_n(KeyView key, N cost, const A& rule) requires AdjustableAlgorithm<A> {
    return admit(key, detail::to_cost(cost), own(rule));
  }

  /// As `allow_n`, and says why, what is left, and when to retry.
  template <WholeNumber N = Cost>
  Decision try_acquire(KeyView key, N cost = 1) {
    return acquire(key, detail::to_cost(cost), nullptr);
  }

  template <WholeNumber N>
  Decision try_acquire(KeyView key, N cost, const A& rule) requires AdjustableAlgorithm<A> {
    return acquire(key, detail::to_cost(cost), own(rule));
  }

  /// The `allowed` and `retry_after` that `try_acquire` would give. It changes no key.
  template <WholeNumber N = Cost>
  Decision peek(KeyView key, N cost = 1) const {
    return preview(key, detail::to_cost(cost), nullptr);
  }

  template <WholeNumber N>
  Decision peek(KeyView key, N cost, const A& rule) const requires AdjustableAlgorithm<A> {
    return preview(key, detail::to_cost(cost), own(rule));
  }

  /// What is left of the key's quota under the limiter's rule.
  [[nodiscard]] Cost remaining(KeyView key) const { return peek(key, 0).remaining; }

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

  [[nodiscard]] A algorithm() const {
    return table_.with_shard(0, [](auto& keys, Duration) { return keys.rule(); });
  }

  [[nodiscard]] const C& clock() const noexcept { return table_.clock(); }

  /// The heap memory of the table, its states and its string keys. It visits every key.
  [[nodiscard]] std::size_t state_bytes() const { return table_.heap_bytes(); }

 private:
  static const Options& checked(const Options& options) {
    detail::Range<Cost>{"max_keys", 1, detail::max_cost}.require(detail::to_cost(options.max_keys));
    if (options.overflow && options.when_full != WhenFull::share) {
      detail::refuse("an overflow rule needs WhenFull::share");
    }
    return options;
  }

  static const A* own(const A& rule) { return &detail::paired_with<C>(rule); }

  SLUICE_INLINE bool admit(KeyView key, Cost cost, const A* rule) {
    if (cost <= 0) return cost == 0;
    const detail::KeyAccess access = table_.update(key, rule, detail::Admit{cost});
    if (access.wait_for_room.count() == 0) [[likely]] {
      return access.result;
    }
    if (when_full_ != WhenFull::share) return when_full_ == WhenFull::admit;
    return overflow_.update(table_.clock(), detail::Admit{cost});
  }

  Decision acquire(KeyView key, Cost cost, const A* rule) {
    if (cost <= 0) return preview(key, cost, rule);
    Decision decision;
    const detail::Acquire step{decision, cost};
    const detail::KeyAccess access = table_.update(key, rule, step);
    if (is_shared(access)) overflow_.update(table_.clock(), step);
    complete(decision, access);
    return decision;
  }

  Decision preview(KeyView key, Cost cost, const A* rule) const {
    Decision decision;
    const detail::Preview step{decision, cost};
    const detail::KeyAccess access = table_.inspect(key, rule, step, cost > 0);
    if (is_shared(access)) overflow_.inspect(table_.clock(), step);
    complete(decision, access);
    return decision;
  }

  [[nodiscard]] bool is_shared(const detail::KeyAccess& access) const noexcept {
    return access.wait_for_room.count() != 0 && when_full_ == WhenFull::share;
  }

  /// Adds to a key's own answer what only the table knows.
  void complete(Decision& decision, const detail::KeyAccess& access) const noexcept {
    for (Duration* wait : {&decision.retry_after, &decision.reset_after}) {
      if (wait->count() != 0) *wait = detail::saturating_add(*wait, access.lag);
    }
    const Duration wait = access.wait_for_room;
    if (wait.count() == 0) return;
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

  mutable detail::KeyTable<Key, A, C, L, Hash> table_;
  WhenFull when_full_;
  detail::LockedCell<A, L> overflow_;
};

}  // namespace sluice
