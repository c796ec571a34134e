#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/base/scope_exit.hpp>
#include <sluice/detail/store/table/key_accounts.hpp>
#include <sluice/detail/store/table/min_tree.hpp>
#include <sluice/detail/store/table/slot_table.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// Finds and drops the keys of one shard. It has no lock of its own. A key is *expired* once
/// `KeyAccounts::time_to_drop` is 0, and only then can it be dropped without loss.
///
/// While the whole table is nearly full, a shard keeps an *index* of when the first key of each
/// block of slots expires. A charge makes that later only if it is on that very key, which is
/// marked `drops_first`. So the index is always exact, and finding a key to drop never takes a
/// search.
template <class Key, class A>
class KeyShard {
 public:
  using Table = SlotTable<Key, typename A::State>;
  using Entry = typename Table::Entry;

  KeyShard(const A& rule, Duration keep_idle) : accounts_{rule, keep_idle} {}

  [[nodiscard]] Table& table() noexcept { return table_; }
  [[nodiscard]] KeyAccounts<A>& accounts() noexcept { return accounts_; }

  /// Runs an operation that may change a key of the table, and keeps the index true.
  template <class Operation>
  typename Operation::Outcome update(Entry& entry, const Operation& operation, const A* own_rule,
                                     Duration now) {
    KeyState<A> key{entry.state, entry.marks};
    const ScopeExit reindex{[&] {
      if (!key.has_new_drop_time) {
        if (key.is_charged && entry.marks.drops_first) refresh_index(block_of(entry), now);
      } else if (time_to_drop(entry, now).count() == 0) {
        erase(entry, now);
      } else {
        note_earlier_expiry(entry, now);
      }
    }};
    return accounts_.update(key, operation, own_rule, now);
  }

  /// After this, one `insert` cannot fail.
  void reserve_one(Duration now) {
    if (!table_.has_room()) resize(Table::capacity_for(table_.size() + 1), now);
  }

  /// Takes the state and the marks out of `usage`.
  void insert(std::uint32_t hash, Key&& key, const KeyState<A>& usage, Duration now) noexcept {
    Entry& entry = table_.insert(hash, std::move(key), std::move(usage.state));
    entry.marks = std::exchange(usage.marks, {});
    note_earlier_expiry(entry, now);
  }

  void erase(Entry& entry, Duration now) noexcept {
    const std::size_t block = block_of(entry);
    remove(entry);
    refresh_index(block, now);
  }

  void reconfigure(const A& rule, Duration now) {
    if (accounts_.is_default(rule)) return;
    accounts_.reconfigure(table_, rule, now);
    forget_sweeps();
    refresh_whole_index(now);
  }

  /// False where the index or the last pass of `sweep` proves that no key has expired.
  [[nodiscard]] bool may_have_expired_keys(Duration now) const noexcept {
    return std::max(first_expiry(), none_expire_before_) <= now;
  }

  /// Drops the expired keys of one block, as part of a pass over all blocks in order.
  void sweep(std::size_t block, Duration now) noexcept {
    if (block == 0) pass_first_expiry_ = never;
    pass_first_expiry_ = std::min(pass_first_expiry_, drop_expired(block, now));
    if (block + 1 == table_.block_count()) none_expire_before_ = pass_first_expiry_;
  }

  void sweep_all(Duration now) noexcept {
    if (!may_have_expired_keys(now)) return;
    for (std::size_t block = 0; block < table_.block_count(); ++block) {
      sweep(block, now);
    }
  }

  /// When the first key expires. Without an index, that may have happened at any time.
  [[nodiscard]] Duration first_expiry() const noexcept {
    if (table_.size() == 0) return never;
    return index_.empty() ? Duration::min() : index_.earliest();
  }

  /// Drops at least one expired key, if there is one.
  void reclaim(Duration now) {
    build_index(now);
    if (table_.size() != 0 && first_expiry() <= now) drop_expired(index_.earliest_index(), now);
  }

  void build_index(Duration now) {
    if (!index_.empty() || table_.block_count() == 0) return;
    index_ = MinTree{table_.block_count(), never};
    refresh_whole_index(now);
  }

  void drop_index() noexcept {
    if (index_.empty()) return;
    index_ = {};
    table_.for_each([](Entry& entry) { entry.marks.drops_first = false; });
  }

  void clear() noexcept {
    table_ = {};
    accounts_.records() = {};
    drop_index();
  }

  /// Drops the expired keys, and frees all but what the others need.
  void shrink(Duration now) {
    sweep_all(now);
    table_.for_each([](Entry& entry) { shrink_state<A>(entry.state); });
    resize(std::min(Table::capacity_for(table_.size()), table_.capacity()), now);
    accounts_.records().shrink(table_);
  }

  [[nodiscard]] std::size_t heap_bytes() {
    std::size_t bytes =
        table_.capacity() * sizeof(Entry) + index_.heap_bytes() + accounts_.records().heap_bytes();
    table_.for_each([&](Entry& entry) {
      bytes += detail::heap_bytes<A>(entry.state);
      if constexpr (std::same_as<Key, std::string>) {
        if (entry.key.capacity() > std::string{}.capacity()) bytes += entry.key.capacity() + 1;
      }
    });
    return bytes;
  }

 private:
  [[nodiscard]] std::size_t block_of(const Entry& entry) const noexcept {
    return table_.block_of(entry.hash);
  }

  [[nodiscard]] Duration time_to_drop(Entry& entry, Duration now) noexcept {
    return accounts_.time_to_drop({entry.state, entry.marks}, now);
  }

  void remove(Entry& entry) noexcept {
    accounts_.records().detach(entry.marks);
    table_.erase(entry);
  }

  /// Returns when the first of the block's other keys expires.
  Duration drop_expired(std::size_t block, Duration now) noexcept {
    Duration first = never;
    table_.for_block(block, [&](Entry& entry) {
      const Duration left = time_to_drop(entry, now);
      if (left.count() == 0) {
        remove(entry);
        return true;
      }
      first = std::min(first, saturating_add(now, left));
      return false;
    });
    refresh_index(block, now);
    return first;
  }

  /// Allocates first, so that a failure changes nothing.
  void resize(std::size_t capacity, Duration now) {
    Table resized{capacity};
    MinTree index{index_.empty() ? 0 : resized.block_count(), never};
    table_.move_into(std::move(resized));
    index_ = std::move(index);
    forget_sweeps();  // The keys have moved, so a pass that is under way may miss some.
    refresh_whole_index(now);
  }

  void forget_sweeps() noexcept { none_expire_before_ = pass_first_expiry_ = Duration::min(); }

  void note_earlier_expiry(const Entry& entry, Duration now) noexcept {
    forget_sweeps();
    refresh_index(block_of(entry), now);
  }

  void refresh_whole_index(Duration now) noexcept {
    for (std::size_t block = 0; !index_.empty() && block < table_.block_count(); ++block) {
      refresh_index(block, now);
    }
  }

  void refresh_index(std::size_t block, Duration now) noexcept {
    if (index_.empty()) return;
    Entry* first = nullptr;
    Duration shortest = never;
    table_.for_block(block, [&](Entry& entry) {
      entry.marks.drops_first = false;
      const Duration left = time_to_drop(entry, now);
      if (left < shortest) {
        shortest = left;
        first = &entry;
      }
      return false;
    });
    if (first != nullptr) first->marks.drops_first = true;
    const Duration expiry = first != nullptr ? saturating_add(now, shortest) : never;
    // A key that has expired did so at some time before now, which is not known.
    index_.set(block, shortest.count() == 0 ? Duration::min() : expiry);
  }

  Table table_;
  KeyAccounts<A> accounts_;
  MinTree index_;
  Duration none_expire_before_ = Duration::min();  // as the last whole pass found
  Duration pass_first_expiry_ = Duration::min();   // as far as the present pass has come
};

}  // namespace sluice::detail
