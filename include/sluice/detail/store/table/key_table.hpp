#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <sluice/clock/clock.hpp>
#include <sluice/detail/base/backoff.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/account.hpp>
#include <sluice/detail/store/table/key_census.hpp>
#include <sluice/detail/store/table/key_hash.hpp>
#include <sluice/detail/store/table/key_shard.hpp>
#include <sluice/detail/store/table/slot_hint.hpp>
#include <sluice/detail/store/table/sweep_cursor.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// How a step on a key went.
struct KeyAccess {
  bool result = false;
  /// If not 0, the step would have needed an entry, and there is no room for this long.
  Duration wait_for_room{};

  [[nodiscard]] bool has_room() const noexcept { return wait_for_room.count() == 0; }
};

/// Runs steps on one state a key. A thread holds one shard's lock at a time, and takes the census's
/// lock only inside it or alone. No reference to an entry outlives its shard's lock.
template <class Key, class A, class C, class L, class Hash>
class KeyTable {
  using View = KeyView<Key, Hash>;
  using Keys = KeyShard<Key, A>;

 public:
  KeyTable(const A& rule, std::size_t max_keys, C clock, Hash hash)
      : clock_{std::move(clock)},
        hasher_{std::move(hash)},
        shard_mask_{shard_count(max_keys) - 1},
        census_{max_keys, shard_count(max_keys)},
        cursor_{rule.window()} {
    shards_.reserve(shard_mask_ + 1);
    for (std::size_t index = 0; index <= shard_mask_; ++index) {
      shards_.push_back(std::make_unique<Shard>(rule, index));
    }
  }

  [[nodiscard]] C& clock() noexcept { return clock_; }
  [[nodiscard]] const Hash& hash() const noexcept { return hasher_.hash(); }
  [[nodiscard]] std::size_t size() const noexcept { return census_.size(); }

  /// A key that is absent gets an entry if the step returns true. `rule` may be null.
  template <class Step>
  SLUICE_INLINE KeyAccess update(View key, const A* rule, const Step& step) {
    const Address address = address_of(key);
    Shard& shard = address.shard;
    for (;;) {
      std::unique_lock guard{shard.lock};
      const Lookup found = look_up(address, key);
      shard.keys.see(found.reading);
      const Outcome outcome = run(address, found, key, rule, step);
      const bool should_sweep = --shard.calls_until_sweep <= 0;
      if (should_sweep) shard.calls_until_sweep = calls_per_sweep;
      guard.unlock();

      if (should_sweep) sweep_some(found.reading);
      if (!outcome.lacks_room) [[likely]] {
        return {outcome.result, {}};
      }
      const Duration wait = make_room(found.reading);
      if (wait.count() != 0) return {false, wait};
    }
  }

  /// Changes no key. A step that returns true on an absent key is taken to want an entry.
  template <class Step>
  KeyAccess inspect(View key, const A* rule, const Step& step, bool may_want_entry) {
    const Address address = address_of(key);
    Keys& keys = address.shard.keys;
    std::unique_lock guard{address.shard.lock};
    const Lookup found = look_up(address, key);
    const A& wanted = rule != nullptr ? *rule : keys.rule();
    const Moment moment = keys.judge(found.reading);
    if (found.entry != nullptr) return {keys.inspect(*found.entry, wanted, moment, step), {}};
    const bool result = step(wanted, fresh_, moment.now, {});
    guard.unlock();
    return {result, result && may_want_entry ? make_room(found.reading) : Duration{}};
  }

  void erase(View key) {
    const Address address = address_of(key);
    const std::lock_guard guard{address.shard.lock};
    const Report report{*this, address.shard};
    const Lookup found = look_up(address, key);
    Keys& keys = address.shard.keys;
    if (found.entry != nullptr) keys.erase(*found.entry, keys.judge(found.reading).now);
  }

  [[nodiscard]] std::size_t shard_count() const noexcept { return shards_.size(); }

  /// Calls `work(keys, now)` under the lock of one shard. It may drop keys, but not add any.
  template <class Work>
  auto with_shard(std::size_t index, Work work) {
    Shard& shard = *shards_[index];
    const std::lock_guard guard{shard.lock};
    const Report report{*this, shard};
    return work(shard.keys, shard.keys.judge(read_clock(clock_)).now);
  }

  template <class Work>
  void for_each_shard(Work work) {
    for (std::size_t index = 0; index < shard_count(); ++index) {
      with_shard(index, work);
    }
  }

  [[nodiscard]] std::size_t heap_bytes() {
    std::size_t bytes = shard_count() * (sizeof(Shard) + sizeof(void*)) + census_.heap_bytes();
    for_each_shard([&](Keys& keys, Duration) { bytes += keys.heap_bytes(); });
    return bytes;
  }

 private:
  // A sweep covers about three keys for each call, and twelve for each new key, so it outruns a
  // flood.
  static constexpr int calls_per_sweep = 32;
  static constexpr int calls_per_new_key = 4;
  static constexpr std::size_t blocks_per_sweep = 9;

  struct alignas(cache_line) Shard {
    Shard(const A& rule, std::size_t number)
        : calls_until_sweep{static_cast<int>(number % calls_per_sweep)},
          keys{rule},
          index{number} {}

    SLUICE_NO_UNIQUE_ADDRESS L lock{};
    int calls_until_sweep;
    Keys keys;
    std::size_t index;
    std::size_t reported_size = 0;
    Duration reported_expiry = never;
    alignas(cache_line) SlotHint<typename Keys::Table> hint;
  };

  /// Publishes what has changed in a locked shard, however the scope ends.
  struct Report {
    KeyTable& table;
    Shard& shard;

    ~Report() {
      shard.hint.follow(shard.keys.table());
      table.census_.remove_keys(std::exchange(shard.reported_size, shard.keys.size()) -
                                shard.keys.size());
      const Duration expiry = shard.keys.first_expiry();
      if (std::exchange(shard.reported_expiry, expiry) != expiry) {
        table.census_.report_expiry(shard.index, expiry);
      }
    }
  };

  struct Address {
    Shard& shard;
    std::uint32_t hash;
  };

  struct Lookup {
    typename Keys::Entry* entry;
    Duration reading;
  };

  struct Outcome {
    bool result;
    bool lacks_room;
  };

  /// Enough that threads seldom meet, and that growing one shard is a short pause.
  static constexpr std::size_t shard_count(std::size_t max_keys) noexcept {
    const std::size_t wanted = std::max<std::size_t>(max_keys / 16'384, 16);
    return std::bit_ceil(std::min<std::size_t>(wanted, 1024));
  }

  SLUICE_INLINE Address address_of(View key) {
    const std::uint64_t hash = hasher_(key);
    const Address address{*shards_[static_cast<std::size_t>(hash) & shard_mask_],
                          static_cast<std::uint32_t>(hash >> 32) | 1};
    address.shard.hint.prefetch_for(address.hash);
    return address;
  }

  SLUICE_INLINE Lookup look_up(const Address& address, View key) {
    Keys& keys = address.shard.keys;
    const Duration reading = read_clock(clock_);
    return {keys.find(address.hash, key), reading};
  }

  template <class Step>
  SLUICE_INLINE Outcome run(const Address& address, const Lookup& found, View key, const A* rule,
                            const Step& step) {
    if constexpr (!EditsNotes<Step>) {
      const Keys& keys = address.shard.keys;
      if (found.entry != nullptr && Keys::is_plain(*found.entry) && rule == nullptr &&
          !keys.is_set_back(found.reading)) [[likely]] {
        return {step(keys.rule(), found.entry->state, found.reading, {}), false};
      }
    }
    return run_otherwise(address, found, key, rule, step);
  }

  template <class Step>
  SLUICE_NOINLINE Outcome run_otherwise(Address address, Lookup found, View key, const A* rule,
                                        Step step) {
    Keys& keys = address.shard.keys;
    const Report report{*this, address.shard};
    const A& wanted = rule != nullptr ? *rule : keys.rule();
    const Moment moment = keys.judge(found.reading);
    const Duration now = moment.now;
    if (found.entry != nullptr) return {keys.update(*found.entry, wanted, moment, step), false};

    typename Keys::Newcomer newcomer;
    if (!keys.update(newcomer, wanted, moment, step)) return {false, false};
    if (census_.is_full()) return {false, true};
    // All that can throw comes before the key is counted.
    Key owned(key);
    keys.reserve_for(newcomer, wanted, now);
    if (census_.is_crowded()) keys.build_index(now);
    if (!census_.try_add_key()) return {false, true};
    ++address.shard.reported_size;
    keys.insert(address.hash, std::move(owned), std::move(newcomer), wanted, now);
    address.shard.calls_until_sweep -= calls_per_new_key - 1;
    return {true, false};
  }

  /// Drops keys that are not live until there is room. Returns 0, or the wait until there can be.
  SLUICE_NOINLINE Duration make_room(Duration reading) {
    for (;;) {
      const Duration expiry = census_.first_expiry();
      if (!census_.is_full()) return {};
      if (expiry == never) {
        if (is_full_for_ever()) return never;
        continue;
      }
      if (expiry > reading) return saturating_subtract(expiry, reading);
      Shard& shard = *shards_[census_.first_shard_to_expire()];
      const std::lock_guard guard{shard.lock};
      const Report report{*this, shard};
      shard.keys.reclaim(shard.keys.judge(reading).now);
    }
  }

  /// When no expiry is reported, the keys may be so new that their shards are still locked.
  bool is_full_for_ever() {
    for_each_shard([](Keys&, Duration) {});
    return census_.first_expiry() == never && census_.is_full();
  }

  SLUICE_NOINLINE void sweep_some(Duration reading) {
    cursor_.step(reading, [&](SweepCursor::Position& at) {
      for (std::size_t budget = blocks_per_sweep; budget > 1; --budget) {
        Shard& shard = *shards_[at.shard];
        const std::lock_guard guard{shard.lock};
        const Report report{*this, shard};
        if (at.block == 0 && !shard.keys.begin_sweep(reading)) at.block = shard.keys.block_count();
        for (; budget > 1 && at.block < shard.keys.block_count(); --budget) {
          shard.keys.sweep(at.block++, shard.keys.judge(reading).now);
        }
        if (at.block < shard.keys.block_count()) return false;
        if (census_.is_roomy()) shard.keys.drop_index();
        at = {at.shard + 1, 0};
        if (at.shard == shard_count()) return true;
      }
      return false;
    });
  }

  SLUICE_NO_UNIQUE_ADDRESS C clock_;
  KeyHasher<Hash> hasher_;
  std::size_t shard_mask_;
  std::vector<std::unique_ptr<Shard>> shards_;
  KeyCensus<L> census_;
  SweepCursor cursor_;
  // Not a temporary, since GCC can warn that a variant's unused alternative is uninitialized.
  const typename A::State fresh_{};
};

}  // namespace sluice::detail
