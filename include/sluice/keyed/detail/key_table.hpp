#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/scope_exit.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/keyed/detail/full_table.hpp>
#include <sluice/keyed/detail/key_accounts.hpp>
#include <sluice/keyed/detail/key_hash.hpp>
#include <sluice/keyed/detail/key_shard.hpp>
#include <sluice/keyed/detail/key_text.hpp>
#include <sluice/keyed/detail/shard_lock.hpp>
#include <sluice/keyed/detail/slot_hint.hpp>
#include <sluice/keyed/detail/sweep_cursor.hpp>
#include <sluice/keyed/detail/table_occupancy.hpp>
#include <sluice/keyed/options.hpp>
#include <sluice/lock/no_lock.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Spreads keys over shards, locks them, and keeps their number within `max_keys`. A thread locks
/// or visits one shard of a table at a time, and no reference to an entry outlives that.
template <class Key, class A, class C, class L, class Hash>
class KeyTable {
  using View = KeyView<Key, Hash>;
  using StoredKey = std::conditional_t<std::same_as<View, std::string_view>, KeyText, Key>;
  using Keys = KeyShard<StoredKey, A>;

 public:
  KeyTable(const A& rule, const KeyedLimiterOptions<A>& options, C clock, Hash hash)
      : clock_{std::move(clock)},
        hasher_{std::move(hash)},
        shard_mask_{shard_count(options.max_keys) - 1},
        when_full_{options.when_full},
        occupancy_{options.max_keys, shard_mask_ + 1},
        cursor_{rule.window()} {
    shards_.reserve(shard_mask_ + 1);
    for (std::size_t index = 0; index <= shard_mask_; ++index) {
      shards_.push_back(std::make_unique<LockedShard>(rule, options.keep_idle.get(),
                                                      share_of_a_shard(), index, seats_.get()));
    }
  }

  [[nodiscard]] C& clock() noexcept { return clock_; }
  [[nodiscard]] const Hash& hash() const noexcept { return hasher_.hash(); }
  [[nodiscard]] SLUICE_INLINE std::uint64_t hash_of(View key) const { return hasher_(key); }
  [[nodiscard]] std::size_t size() const noexcept { return occupancy_.size(); }
  [[nodiscard]] std::size_t shard_count() const noexcept { return shards_.size(); }
  [[nodiscard]] WhenFull when_full() const noexcept { return when_full_.load(); }

  /// Keys past a smaller `max_keys` stay until they expire.
  void set_options(const KeyedLimiterOptions<A>& options) {
    when_full_ = options.when_full;
    occupancy_.set_max_keys(options.max_keys);
    for_each_shard([&](Keys& keys, Duration now) {
      keys.set_options(options.keep_idle.get(), share_of_a_shard(), now);
    });
  }

  /// As `Store::run`. If the key would need a place and there is none, nor a shared count, it
  /// returns `on_no_place(operation, rule, wait)`, where `wait` is the time until there can be one.
  template <class Operation, class OnNoPlace>
  SLUICE_INLINE typename Operation::Outcome run(const Operation& operation, const A* own_rule,
                                                View key, OnNoPlace on_no_place) {
    const Address address = address_of(hash_of(key));
    LockedShard& shard = address.shard;
    if constexpr (can_visit<Operation>) {
      if (shard.lock.is_open() && own_rule == nullptr) {
        typename Operation::Outcome outcome;
        if (try_visit(address, operation, key, outcome)) return outcome;
      }
    }
    shard.lock.lock();  // GCC would leave the guard's own `lock` out of line.
    std::unique_lock guard{shard.lock, std::adopt_lock};
    const Lookup found = look_up(address, operation, key);
    if constexpr (PlainOperation<Operation>) {
      if (found.entry != nullptr && found.entry->marks.is_plain() && own_rule == nullptr &&
          --shard.calls_until_sweep > 0) [[likely]] {
        bool is_charged = false;
        const ScopeExit note{[&] { note_change<Operation>(shard, is_charged, found.reading); }};
        return run_plain(operation, shard.keys.accounts().default_rule(), found.entry->state,
                         found.reading, is_charged);
      }
    }
    return run_slowly(std::move(guard), address, found, operation, own_rule, key, on_no_place);
  }

  SLUICE_INLINE void prefetch(std::uint64_t hash) { address_of(hash); }

  /// Runs an operation exactly once if the key is there and is plain, and otherwise returns
  /// `Outcome{}`. It runs under the shard's lock, or as its visitor. It may call other tables, if
  /// all threads nest them in one order.
  template <PlainOperation Operation>
  SLUICE_INLINE typename Operation::Outcome run_if_plain(const Operation& operation,
                                                         std::uint64_t hash, View key) {
    const Address address = address_of(hash);
    LockedShard& shard = address.shard;
    typename Operation::Outcome outcome{};
    if constexpr (can_visit<Operation>) {
      if (shard.lock.is_open() && try_visit(address, operation, key, outcome)) return outcome;
    }
    shard.lock.lock();
    std::unique_lock guard{shard.lock, std::adopt_lock};
    const Lookup found = look_up(address, operation, key);
    if (found.entry == nullptr || !found.entry->marks.is_plain()) return outcome;
    bool is_charged = false;
    outcome = run_plain(operation, shard.keys.accounts().default_rule(), found.entry->state,
                        found.reading, is_charged);
    note_change<Operation>(shard, is_charged, found.reading);
    Moment moment{found.reading, !HasOwnTime<Operation>};
    if (--shard.calls_until_sweep <= 0) unlock_and_sweep(guard, shard, moment, true);
    return outcome;
  }

  void erase(View key) {
    const Address address = address_of(hash_of(key));
    with_shard(address.shard.index, [&](Keys& keys, Duration now) {
      if (auto* entry = keys.table().find(address.hash, key)) keys.erase(*entry, now);
    });
  }

  /// Every shard has the rule. A thread asks them by turns, so that no one lock is shared by all.
  [[nodiscard]] A rule() {
    thread_local std::size_t turn = 0;
    LockedShard& shard = *shards_[turn++ & shard_mask_];
    const std::lock_guard guard{shard.lock.to_read()};
    return shard.keys.accounts().default_rule();
  }

  /// Calls `work(keys, now)` under the lock of one shard. It may drop keys, but not add any.
  template <class Work>
  void with_shard(std::size_t index, Work work) {
    lock_and_publish(index, [&](LockedShard& shard) {
      work(shard.keys, follow_clock(shard, read_clock(clock_)));
    });
  }

  template <class Work>
  void for_each_shard(Work work) {
    for (std::size_t index = 0; index < shard_count(); ++index) {
      with_shard(index, work);
    }
  }

  [[nodiscard]] std::size_t heap_bytes() {
    std::size_t bytes =
        shard_count() * (sizeof(LockedShard) + sizeof(void*)) + occupancy_.heap_bytes();
    if (seats_) bytes += sizeof(*seats_);
    for_each_shard([&](Keys& keys, Duration) { bytes += keys.heap_bytes(); });
    return bytes;
  }

 private:
  // The sweep looks at about three keys for each call, and twelve for each new key, so it drops
  // expired keys faster than a flood adds them.
  static constexpr int calls_per_sweep = 32;
  static constexpr int calls_per_new_key = 4;
  static constexpr std::size_t groups_per_sweep = 8;

  /// A visitor cannot note its reading in the shard, and so could not follow a clock that is set
  /// back. Where the clock is chosen at run time, `unlock_and_sweep` asks it.
  static constexpr bool has_visitors =
      KeyMarks::can_be_busy && MayBeSteady<C> && !std::same_as<L, NoLock>;

  template <class Operation>
  static constexpr bool can_visit = has_visitors&& PlainOperation<Operation>;

  using Lock = std::conditional_t<has_visitors, ShardLock<L>, ClosedShardLock<L>>;

  struct alignas(cache_line) LockedShard {
    LockedShard(const A& rule, Duration keep_idle, std::size_t shared_counts, std::size_t number,
                VisitorSeats<L>* seats)
        : lock{seats},
          calls_until_sweep{static_cast<int>(number % calls_per_sweep)},
          keys{rule, keep_idle, shared_counts},
          index{number} {}

    SLUICE_NO_UNIQUE_ADDRESS Lock lock;
    int calls_until_sweep;
    Keys keys;
    std::size_t index;
    std::size_t published_size = 0;
    Duration published_expiry = never;
    alignas(cache_line) SlotHint<typename Keys::Table> hint;
  };

  struct Address {
    LockedShard& shard;
    std::uint32_t hash;
  };

  struct Lookup {
    typename Keys::Entry* entry;
    Duration reading;
  };

  /// The time of a call that goes on to other shards than its key's.
  struct Moment {
    Duration reading;
    bool is_from_clock;
  };

  /// Enough that threads seldom meet, and that growing one shard is a short pause.
  static constexpr std::size_t shard_count(std::size_t max_keys) noexcept {
    return std::bit_ceil(std::clamp<std::size_t>(max_keys / 16'384, 16, 1024));
  }

  [[nodiscard]] std::size_t share_of_a_shard() const noexcept {
    return (occupancy_.max_keys() - 1) / (shard_mask_ + 1) + 1;
  }

  /// It also starts fetching the key's slot.
  SLUICE_INLINE Address address_of(std::uint64_t hash) {
    const Address address{*shards_[static_cast<std::size_t>(hash) & shard_mask_],
                          static_cast<std::uint32_t>(hash >> 32) | 1};
    address.shard.hint.prefetch_for(address.hash);
    return address;
  }

  template <class Operation>
  SLUICE_INLINE Lookup look_up(const Address& address, const Operation& operation, View key) {
    Duration reading = time_of(operation, clock_);
    if constexpr (!HasOwnTime<Operation>) reading = follow_clock(address.shard, reading);
    return {address.shard.keys.table().find(address.hash, key), reading};
  }

  /// Runs an operation on a plain key of an open shard. False if it has to take the lock.
  template <class Operation>
  SLUICE_NOINLINE bool try_visit(Address address, const Operation& operation, View key,
                                 typename Operation::Outcome& outcome) {
    Moment moment{{}, !HasOwnTime<Operation>};
    {
      auto* seat = address.shard.lock.try_enter();
      if (seat == nullptr) return false;
      const ScopeExit leave{[&] { Lock::leave(*seat); }};
      Keys& keys = address.shard.keys;
      auto* entry = keys.table().find(address.hash, key);
      if (entry == nullptr || !entry->marks.try_set_busy()) return false;
      const ScopeExit release{[&] { entry->marks.clear_busy(); }};
      moment.reading = time_of(operation, clock_);
      bool is_charged = false;
      outcome = run_plain(operation, keys.accounts().default_rule(), entry->state, moment.reading,
                          is_charged);
      if (++seat->visits % calls_per_sweep != 0) return true;
    }
    try_quietly([&] { sweep_some(moment); });
    return true;
  }

  /// A call's turn at the sweep. Only a plain call opens the shard, so one that mostly gets new
  /// keys stays closed.
  SLUICE_NOINLINE void unlock_and_sweep(std::unique_lock<Lock>& guard, LockedShard& shard,
                                        Moment& moment, [[maybe_unused]] bool is_plain) {
    shard.calls_until_sweep = calls_per_sweep;
    if constexpr (has_visitors) {
      if (is_plain && shard.lock.has_changed_hands() && is_never_set_back(clock_)) {
        try_quietly([&] { shard.keys.keep_keys_apart(moment.reading); });
        publish(shard);
        shard.lock.open();
      }
    }
    guard.unlock();
    try_quietly([&] { sweep_some(moment); });
  }

  /// Moves a locked shard's keys back if the clock was set back, and returns the time. The reading
  /// may be from before the lock, so it only raises the suspicion.
  SLUICE_INLINE Duration follow_clock(LockedShard& shard, Duration reading) {
    if (can_step_back<C> && is_set_back(shard.keys.latest_reading(), reading)) [[unlikely]] {
      return follow_step(shard);
    }
    return reading;
  }

  SLUICE_COLD Duration follow_step(LockedShard& shard) {
    const Duration reading = read_clock_afresh(clock_);
    if (is_set_back(shard.keys.latest_reading(), reading)) shard.keys.move_back(reading);
    publish(shard);
    return reading;
  }

  /// The time by which to drop the keys of a locked shard. To one that has moved back since the
  /// call read the clock, that reading would make all of them look expired.
  Duration time_in(LockedShard& shard, Moment& moment) {
    if (can_step_back<C> && moment.is_from_clock) {
      moment.reading = std::min(moment.reading, follow_clock(shard, read_clock_afresh(clock_)));
    }
    return moment.reading;
  }

  template <class Operation>
  SLUICE_INLINE static void note_change(LockedShard& shard, bool is_charged,
                                        Duration reading) noexcept {
    if (can_step_back<C> && leaves_reading<Operation>(is_charged)) shard.keys.note_reading(reading);
  }

  /// Tells other threads what has changed in a shard whose lock is still held.
  SLUICE_NOINLINE void publish(LockedShard& shard) noexcept {
    const auto& table = shard.keys.table();
    shard.hint.follow(table);
    occupancy_.remove_keys(std::exchange(shard.published_size, table.size()) - table.size());
    const Duration expiry = shard.keys.first_expiry();
    if (std::exchange(shard.published_expiry, expiry) != expiry) {
      occupancy_.report_expiry(shard.index, expiry);
    }
  }

  template <class Work>
  void lock_and_publish(std::size_t index, Work work) {
    LockedShard& shard = *shards_[index];
    const std::lock_guard guard{shard.lock};
    const ScopeExit report{[&] { publish(shard); }};
    work(shard);
  }

  void sweep_all(Moment& moment) {
    for (std::size_t index = 0; index < shard_count(); ++index) {
      lock_and_publish(index,
                       [&](LockedShard& shard) { shard.keys.sweep_all(time_in(shard, moment)); });
    }
  }

  /// For a new key, a key with marks, a call's own rule, permits and blocks; and now and then for
  /// any call, so that it takes its turn at the sweep.
  template <class Operation, class OnNoPlace>
  SLUICE_NOINLINE typename Operation::Outcome run_slowly(std::unique_lock<Lock> guard,
                                                         Address address, Lookup found,
                                                         Operation operation, const A* own_rule,
                                                         View key, OnNoPlace on_no_place) {
    LockedShard& shard = address.shard;
    for (bool has_no_place = false;;) {
      std::optional<typename Operation::Outcome> outcome;
      std::optional<A> rule;
      Duration wait{};
      Moment moment{found.reading, !HasOwnTime<Operation>};
      run_or_free_memory(guard, moment, [&] {
        const bool is_plain = PlainOperation<Operation> && found.entry != nullptr &&
                              found.entry->marks.is_plain() && own_rule == nullptr;
        // If the whole optional is assigned, GCC 12 for 32-bit Arm warns that it is uninitialized.
        if (const auto result =
                run_locked(address, found, operation, own_rule, key, has_no_place)) {
          outcome = *result;
        } else {
          rule = own_rule != nullptr ? *own_rule : shard.keys.accounts().default_rule();
        }
        --shard.calls_until_sweep <= 0 ? unlock_and_sweep(guard, shard, moment, is_plain)
                                       : guard.unlock();
        if (!outcome) wait = make_room(moment);
      });
      if (outcome) return *outcome;
      if (wait.count() != 0) {
        // A block on a shared count would hit other keys, so a block takes another key's place.
        constexpr bool is_block = Operation::kind == OperationKind::block;
        if (when_full() != WhenFull::spread || has_no_place || (is_block && !evict_one(moment))) {
          return on_no_place(operation, *rule, wait);
        }
        has_no_place = !is_block;
      }
      // Room was made, or memory freed, or the key goes to its shared count unless another thread
      // has found it a place meanwhile.
      guard.lock();
      found = look_up(address, operation, key);
    }
  }

  /// If `work` runs out of memory, drops every expired key. If there were any it returns, with the
  /// lock released, so that the caller tries again. Otherwise the exception goes on.
  template <class Work>
  void run_or_free_memory([[maybe_unused]] std::unique_lock<Lock>& guard,
                          [[maybe_unused]] Moment& moment, Work work) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    try {
      work();
    } catch (const std::bad_alloc&) {
      if (guard.owns_lock()) guard.unlock();
      const std::size_t size_before = size();
      sweep_all(moment);
      if (size() >= size_before) throw;
    }
#else
    work();
#endif
  }

  /// Returns nothing, and has changed nothing, if the key needs a place and there is none.
  template <class Operation>
  std::optional<typename Operation::Outcome> run_locked(const Address& address, const Lookup& found,
                                                        const Operation& operation,
                                                        const A* own_rule, View key,
                                                        bool has_no_place) {
    Keys& keys = address.shard.keys;
    const Duration now = found.reading;
    const A& rule = own_rule != nullptr ? *own_rule : keys.accounts().default_rule();
    const auto run_on_shared_count = [&] {
      auto outcome = keys.run_on_shared_count(address.hash, operation, own_rule, now);
      if (outcome) blame_full_table(*outcome, has_no_place);
      return outcome;
    };

    if constexpr (Operation::kind == OperationKind::read) {
      if (auto* entry = found.entry) {
        return keys.accounts().read({entry->state, entry->marks}, operation, own_rule, now);
      }
      const bool wants_place = sign_of(operation.amount) > 0 && has_valid_amount(operation, rule);
      if (wants_place && !has_no_place && occupancy_.is_full()) return std::nullopt;
      return run_on_shared_count();
    } else {
      typename A::State fresh_state{};
      KeyMarks fresh_marks;
      KeyState<A> fresh{fresh_state, fresh_marks};
      const ScopeExit finish{[&] {
        keys.accounts().records().detach(fresh_marks);
        publish(address.shard);
      }};
      note_change<Operation>(address.shard, true, now);
      if (SharedCounts<A>::has_issued(operation)) {
        // A key that has got a place since knows nothing of the permit, but owes any excess too.
        const auto outcome = run_on_shared_count();
        if (outcome && found.entry == nullptr) return outcome;
      }
      if (found.entry != nullptr) return keys.update(*found.entry, operation, own_rule, now);
      if (has_no_place) return run_on_shared_count();

      constexpr bool is_block = Operation::kind == OperationKind::block;
      const bool inherits = keys.inherit(fresh, address.hash, own_rule, is_block, now);
      const auto outcome = keys.accounts().update(fresh, operation, own_rule, now);
      if (inherits && !fresh.is_charged && !is_block) {
        // Only the shared count knows when its usage expires.
        if constexpr (SetsRule<Operation>) return run_on_shared_count();
        return outcome;
      }
      const bool needs_place = fresh.is_charged || fresh_marks.record != 0;
      if (needs_place && !try_insert(address, key, fresh, now)) return std::nullopt;
      return outcome;
    }
  }

  bool try_insert(const Address& address, View key, const KeyState<A>& usage, Duration now) {
    if (occupancy_.is_full()) return false;
    // All that can throw comes before the key is counted.
    LockedShard& shard = address.shard;
    StoredKey owned(key);
    shard.keys.reserve_one(now);
    if (occupancy_.is_crowded()) shard.keys.build_index(now);
    if (!occupancy_.try_add_key()) return false;
    ++shard.published_size;
    shard.keys.insert(address.hash, std::move(owned), usage, now);
    shard.calls_until_sweep -= calls_per_new_key - 1;
    return true;
  }

  /// Drops expired keys until there is room. Returns 0, or the wait until there can be.
  SLUICE_NOINLINE Duration make_room(Moment& moment) {
    for (bool has_seen_every_shard = false;;) {
      const Duration expiry = occupancy_.first_expiry();
      if (!occupancy_.is_full()) return {};
      if (expiry == never) {
        if (has_seen_every_shard) return never;
        // The keys may be so new that their shards are still locked, and have published nothing.
        sweep_all(moment);
        has_seen_every_shard = true;
      } else if (expiry > moment.reading) {
        if constexpr (can_step_back<C>) {
          lock_and_publish(occupancy_.first_shard_to_expire(),
                           [&](LockedShard& shard) { follow_clock(shard, moment.reading); });
          if (occupancy_.first_expiry() < expiry) continue;
        }
        return saturating_subtract(expiry, moment.reading);
      } else {
        lock_and_publish(occupancy_.first_shard_to_expire(),
                         [&](LockedShard& shard) { shard.keys.reclaim(time_in(shard, moment)); });
        has_seen_every_shard = false;
      }
    }
  }

  SLUICE_COLD bool evict_one(Moment& moment) {
    bool is_done = false;
    const std::size_t first = occupancy_.first_shard_to_expire();
    for (std::size_t step = 0; step < shard_count() && !is_done; ++step) {
      lock_and_publish((first + step) & shard_mask_, [&](LockedShard& shard) {
        is_done = shard.keys.evict_one(time_in(shard, moment));
      });
    }
    return is_done;
  }

  SLUICE_NOINLINE void sweep_some(Moment& moment) {
    cursor_.step(moment.reading, [&](SweepCursor::Position& at) {
      for (std::size_t budget = groups_per_sweep; budget > 0; --budget) {
        LockedShard& shard = *shards_[at.shard];
        const std::lock_guard guard{shard.lock};
        const ScopeExit report{[&] { publish(shard); }};
        const Duration reading = time_in(shard, moment);
        const std::size_t groups = shard.keys.table().group_count();
        if (at.group == 0 && !shard.keys.may_have_expired_keys(reading)) at.group = groups;
        for (; at.group < groups; --budget) {
          if (budget == 0) return false;
          shard.keys.sweep(at.group++, reading);
        }
        if (occupancy_.is_roomy()) {
          shard.keys.drop_index();
          shard.keys.shared().drop_expired(reading);
        }
        at = {at.shard + 1, 0};
        if (at.shard == shard_count() || budget == 0) break;
      }
      return at.shard == shard_count();
    });
  }

  SLUICE_NO_UNIQUE_ADDRESS C clock_;
  KeyHasher<Hash> hasher_;
  std::size_t shard_mask_;
  std::atomic<WhenFull> when_full_;
  std::unique_ptr<VisitorSeats<L>> seats_ =
      has_visitors ? std::make_unique<VisitorSeats<L>>() : nullptr;
  std::vector<std::unique_ptr<LockedShard>> shards_;
  TableOccupancy occupancy_;
  SweepCursor cursor_;
};

}  // namespace sluice::detail
