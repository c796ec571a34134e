#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/core/detail/clock_pairing.hpp>
#include <sluice/core/detail/constinit_check.hpp>
#include <sluice/keyed/detail/key_hash.hpp>
#include <sluice/keyed/detail/keyed_calls.hpp>
#include <sluice/keyed/detail/table_store.hpp>
#include <sluice/keyed/options.hpp>
#include <sluice/keyed/seeded_hash.hpp>
#include <sluice/lock/lock.hpp>
#include <sluice/lock/mutex.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/slips.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// How a live key stands, as `KeyedLimiter::for_each_usage` shows it.
template <std::size_t count>
struct KeyUsage {
  /// What counts under each limit, in the order of an `AllOf`.
  std::array<Cost, count> used{};
  /// How long a block still lasts; 0 if there is none.
  Duration blocked_for{};

  friend constexpr bool operator==(const KeyUsage&, const KeyUsage&) noexcept = default;
};

namespace detail {

/// The base of a `KeyedLimiter`. Its arguments are checked here, before any of them is used.
template <class K, class A, class C, class L, class Hash>
struct KeyedLimiterBase {
  static_assert(Lockable<L>,
                "sluice: a table of keys cannot be lock-free. Use SpinLock, Mutex or NoLock.");
  static_assert(HashFor<Hash, K>,
                "sluice: this key cannot be hashed. Specialise std::hash for it, or pass a hash as "
                "KeyedLimiter's fifth template argument.");
  static_assert(!borrows_text<K>,
                "sluice: a KeyedLimiter owns its keys. Use std::string; calls take a string_view.");
  static_assert(std::equality_comparable<K> && std::is_nothrow_move_constructible_v<K>,
                "sluice: a key needs operator== and a move constructor that does not throw.");

  // The first assertion is the only error then, and no further ones bury it.
  using Lock = std::conditional_t<Lockable<L>, L, Mutex>;
  using type = KeyedCalls<TableStore<K, A, C, Lock, Hash>, A, KeyView<K, Hash>>;
};

}  // namespace detail

/// One limit for each key, in bounded memory. A key is dropped only once nothing counts against it,
/// so nobody is ever forgiven; ordinary calls do that, a little at a time. Unless the lock is
/// `NoLock`, any thread may make any call.
///
/// `allow`, `try_acquire` and the other calls that all limiters share are in `LimiterCalls`,
/// and their forms with a rule in `KeyedCalls`.
/// `charge` and `block_for` return false where a full table cannot record them.
template <class K, LimitAlgorithm A = SlidingWindow, TimeSource C = detail::DefaultClock<A>,
          LockPolicy L = Mutex, class Hash = SeededHash>
class KeyedLimiter : public detail::KeyedLimiterBase<K, A, C, L, Hash>::type {
 public:
  using Key = K;
  using Clock = C;
  using Lock = L;
  using Options = KeyedLimiterOptions<A>;
  /// How calls take a key: a `std::string_view` for a string, else a `const Key&`.
  using KeyView = detail::KeyView<Key, Hash>;

  constexpr explicit KeyedLimiter(
      const A& rule, const Options& options = {}) requires std::default_initializable<C>
      : KeyedLimiter{detail::refuse_constinit(rule), options, C{}} {}

  template <std::same_as<C> SameClock>  // a template, so that `{}` means the options
  KeyedLimiter(const A& rule, SameClock clock) : KeyedLimiter{rule, {}, std::move(clock)} {}

  constexpr KeyedLimiter(const A& rule, const Options& options, C clock, Hash hash = {})
      : KeyedLimiter::KeyedCalls{std::in_place, detail::refuse_constinit(rule), options,
                                 std::move(clock), std::move(hash)} {}

  /// Only compile errors that say what to do.
  KeyedLimiter(const A& rule, detail::OtherClock<C> mistake);
  KeyedLimiter(const A& rule, const Options& options, detail::OtherClock<C> mistake);
  template <class Window = Duration>
  explicit KeyedLimiter(detail::BareLimit mistake, Window = {},
                        const Options& = {}) requires std::convertible_to<Rate, A>;
  KeyedLimiter(const KeyedLimiter&) = delete;  // use a reference or a std::unique_ptr
  KeyedLimiter& operator=(const KeyedLimiter&) = delete;

  /// Forgives one key.
  void reset(KeyView key) { this->store_.reset(key); }

  /// Forgives every key, and frees their memory.
  void clear() { this->store_.clear(); }

  /// The keys held: the live ones, and those that have expired but are not yet dropped.
  [[nodiscard]] std::size_t size() const noexcept { return table().size(); }

  /// Drops every key that has expired, and frees the memory that a spike left. Other calls wait for
  /// one shard at a time.
  void shrink_to_fit() {
    table().for_each_shard([](auto& keys, Duration now) { keys.shrink(now); });
  }

  /// Calls `visit(key, used(key))` for each live key, in no order. It gets copies, and holds no
  /// lock, so it may call the limiter.
  template <std::invocable<const Key&, Cost> Visit>
  void for_each(Visit visit) const {
    visit_live_keys<Cost>(visit, [](const detail::Account<A>& account) {
      return account.rule.used(account.state, account.now);
    });
  }

  /// As `for_each`, with what counts under each limit of an `AllOf`, and the key's block.
  template <std::invocable<const Key&, const KeyUsage<limit_count<A>>&> Visit>
  void for_each_usage(Visit visit) const {
    visit_live_keys<KeyUsage<limit_count<A>>>(visit, [](const detail::Account<A>& account) {
      return KeyUsage<limit_count<A>>{detail::UsedEach<limit_count<A>>::run(account),
                                      account.delay.block};
    });
  }

  [[nodiscard]] C& clock() const noexcept { return table().clock(); }
  [[nodiscard]] Hash hash_function() const { return table().hash(); }

  /// The heap memory of the table, its states and its string keys. It visits every key.
  [[nodiscard]] std::size_t state_bytes() const { return table().heap_bytes(); }

 private:
  auto& table() const noexcept { return this->store_.table(); }

  template <class Value, class Visit, class Read>
  void visit_live_keys(Visit& visit, Read read) const {
    for (std::size_t shard = 0; shard < table().shard_count(); ++shard) {
      std::vector<std::pair<Key, Value>> live;
      table().with_shard(shard, [&](auto& keys, Duration now) {
        keys.table().for_each([&](auto& entry) {
          const detail::KeyState<A> key{entry.state, entry.marks};
          if (keys.accounts().time_to_live(key, now).count() == 0) return;
          live.emplace_back(static_cast<Key>(entry.key), read(keys.accounts().view(key, now)));
        });
      });
      for (const auto& [key, value] : live) {
        visit(key, value);
      }
    }
  }
};

/// Leads to the compile error that says what to do.
template <class Rule>
KeyedLimiter(Rule, const KeyedLimiterOptions<SlidingWindow>& = {})
    -> KeyedLimiter<typename detail::MissingKey<Rule>::type>;

}  // namespace sluice
