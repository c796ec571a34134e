#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/scope_exit.hpp>
#include <sluice/core/detail/capabilities.hpp>
#include <sluice/keyed/detail/key_accounts.hpp>
#include <sluice/keyed/detail/key_text.hpp>
#include <sluice/keyed/detail/min_tree.hpp>
#include <sluice/keyed/detail/shared_counts.hpp>
#include <sluice/keyed/detail/slot_table.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Finds and drops the keys of one shard. It has no lock of its own. A key is *expired* once
/// `KeyAccounts::time_to_drop` is 0, and only then can it be dropped without loss.
///
/// While the whole table is nearly full, a shard keeps an *index*, so that finding a key to drop
/// takes no search. For each group of slots it has a time before which none of its keys expires. A
/// charge only makes a key expire later, so it leaves those times true. The earliest of them is
/// also exact: its key is marked `drops_first`, and the index is repaired when that key changes.
template <class Key, class A>
class KeyShard {
 public:
  using Table = SlotTable<Key, typename A::State>;
  using Entry = typename Table::Entry;

  KeyShard(const A& rule, Duration keep_idle, std::size_t shared_counts)
      : accounts_{rule, keep_idle}, shared_{shared_counts} {}

  [[nodiscard]] Table& table() noexcept { return table_; }
  [[nodiscard]] KeyAccounts<A>& accounts() noexcept { return accounts_; }
  [[nodiscard]] SharedCounts<A>& shared() noexcept { return shared_; }

  /// What the clock read at the last change of any key.
  [[nodiscard]] Duration latest_reading() const noexcept { return latest_reading_; }
  void note_reading(Duration now) noexcept { latest_reading_ = std::max(latest_reading_, now); }

  /// Follows a clock that was set back.
  void move_back(Duration now) {
    const Duration latest = std::exchange(latest_reading_, now);
    table_.for_each([&](Entry& entry) {
      accounts_.move_back({entry.state, entry.marks}, latest, now);
    });
    shared_.move_back(latest, now);
    forget_sweeps();
    rebuild_index(now);
  }

  /// Runs an operation on the shared count of a key. The counts take no more than the slots do, but
  /// in a tiny table.
  template <class Operation>
  std::optional<typename Operation::Outcome> run_on_shared_count(std::uint32_t hash,
                                                                 const Operation& operation,
                                                                 const A* own_rule, Duration now) {
    const std::size_t budget = std::max<std::size_t>(table_.capacity() * sizeof(Entry), 8192);
    const A& rule = own_rule != nullptr ? *own_rule : accounts_.default_rule();
    return shared_.run(hash, operation, rule, own_rule != nullptr, now, budget);
  }

  /// Gives a new key what its shared count holds, as if it were all spent now. False if that is
  /// nothing. A block brings no rule, so it takes the count under any.
  SLUICE_NOINLINE bool inherit(KeyState<A>& key, std::uint32_t hash, const A* own_rule,
                               bool is_block, Duration now) {
    const A* rule = own_rule != nullptr ? own_rule : &accounts_.default_rule();
    const auto usage = shared_.usage(hash, is_block ? nullptr : rule, now);
    if (usage.rule == nullptr) return false;
    if (is_block && !accounts_.is_default(*usage.rule)) own_rule = usage.rule;
    accounts_.update(key, carrying<A>(usage.cost), own_rule, now);
    return true;
  }

  /// Frees the place of a key that is not blocked, if possible one that expires soon, by moving its
  /// usage to its shared count. False if a few groups have none, so that a table of blocks costs no
  /// long search.
  bool evict_one(Duration now) {
    build_index(now);
    Entry* found = nullptr;
    if (!can_charge<A> || index_.empty()) return false;
    std::size_t group = index_.earliest_index();
    for (int tries = 0; tries < 16 && found == nullptr; ++tries) {
      table_.for_group(group, [&](Entry& entry) {
        const Duration block = accounts_.view({entry.state, entry.marks}, now).delay.block;
        if (block.count() == 0) found = &entry;
        return false;
      });
      group = ++groups_searched_ % table_.group_count();
    }
    if (found == nullptr) return false;
    const Account<A> account = accounts_.view({found->state, found->marks}, now);
    const auto usage = std::make_from_tuple<CostOf<A>>(UsedEach<limit_count<A>>::run(account));
    const A* own_rule = found->marks.has_own_rule ? &account.rule : nullptr;
    if (!run_on_shared_count(found->hash, carrying<A>(usage), own_rule, now)) return false;
    erase(*found, now);
    return true;
  }

  /// Runs an operation that may change a key of the table, and keeps the index true.
  template <class Operation>
  typename Operation::Outcome update(Entry& entry, const Operation& operation, const A* own_rule,
                                     Duration now) {
    KeyState<A> key{entry.state, entry.marks};
    const ScopeExit reindex{[&] {
      if (key.has_new_drop_time) {
        if (time_to_drop(entry, now).count() == 0) return erase(entry, now);
        note_earlier_expiry(entry, now);
      }
      if (entry.marks.drops_first && (key.is_charged || key.has_new_drop_time)) {
        entry.marks.drops_first = false;
        repair_index(now);
      }
    }};
    return accounts_.update(key, operation, own_rule, now);
  }

  /// After this, one `insert` cannot fail.
  void reserve_one(Duration now) {
    if (!table_.has_room()) resize(Table::capacity_for(table_.size() + 1), now);
  }

  /// For a shard whose keys several threads use at once.
  void keep_keys_apart(Duration now) {
    const std::size_t capacity = Table::capacity_to_keep_apart(table_.size());
    if (table_.capacity() < capacity) resize(capacity + capacity / 4, now);
  }

  /// Takes the state and the marks out of `usage`.
  void insert(std::uint32_t hash, Key&& key, const KeyState<A>& usage, Duration now) noexcept {
    Entry& entry = table_.insert(hash, std::move(key), std::move(usage.state));
    entry.marks = std::exchange(usage.marks, {});
    note_earlier_expiry(entry, now);
  }

  void erase(Entry& entry, Duration now) noexcept {
    if (remove(entry)) repair_index(now);
  }

  void reconfigure(const A& rule, Duration now) {
    if (accounts_.is_default(rule)) return;
    const A old = accounts_.default_rule();
    note_reading(now);
    accounts_.reconfigure(table_, rule, now);
    shared_.reconfigure(old, rule, now);
    forget_sweeps();
    rebuild_index(now);
  }

  void set_options(Duration keep_idle, std::size_t shared_counts, Duration now) noexcept {
    accounts_.set_keep_idle(keep_idle);
    shared_.set_width(shared_counts);
    forget_sweeps();
    rebuild_index(now);
  }

  /// False where the index or the last pass of `sweep` proves that no key has expired.
  [[nodiscard]] bool may_have_expired_keys(Duration now) const noexcept {
    return std::max(first_expiry(), none_expire_before_) <= now;
  }

  /// Drops the expired keys of one group, as part of a pass over all groups in order.
  void sweep(std::size_t group, Duration now) noexcept {
    if (group == 0) pass_first_expiry_ = never;
    pass_first_expiry_ = std::min(pass_first_expiry_, drop_expired(group, now));
    if (group + 1 == table_.group_count()) none_expire_before_ = pass_first_expiry_;
  }

  void sweep_all(Duration now) noexcept {
    if (!may_have_expired_keys(now)) return;
    for (std::size_t group = 0; group < table_.group_count(); ++group) {
      sweep(group, now);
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
    if (table_.size() != 0 && first_expiry() <= now) {
      drop_expired(index_.earliest_index(), now);
      repair_index(now);  // After a step back of the clock, the marked key may be live again.
    }
  }

  void build_index(Duration now) {
    if (!index_.empty() || table_.group_count() == 0) return;
    index_ = MinTree{table_.group_count(), never};
    rebuild_index(now);
  }

  void drop_index() noexcept {
    if (index_.empty()) return;
    index_ = {};
    table_.for_each([](Entry& entry) { entry.marks.drops_first = false; });
  }

  void clear() noexcept {
    table_ = {};
    accounts_.records() = {};
    shared_.clear();
    drop_index();
  }

  /// Drops the expired keys, and frees all but what the others need.
  void shrink(Duration now) {
    sweep_all(now);
    shared_.drop_expired(now);
    table_.for_each([](Entry& entry) { shrink_state<A>(entry.state); });
    resize(std::min(Table::capacity_for(table_.size()), table_.capacity()), now);
    accounts_.records().shrink(table_);
  }

  [[nodiscard]] std::size_t heap_bytes() {
    std::size_t bytes = table_.capacity() * sizeof(Entry) + index_.heap_bytes() +
                        accounts_.records().heap_bytes() + shared_.heap_bytes();
    table_.for_each([&](Entry& entry) {
      bytes += detail::heap_bytes<A>(entry.state);
      if constexpr (std::same_as<Key, KeyText>) {
        bytes += entry.key.heap_bytes();
      } else if constexpr (std::same_as<Key, std::string>) {
        if (entry.key.capacity() > std::string{}.capacity()) bytes += entry.key.capacity() + 1;
      }
    });
    return bytes;
  }

 private:
  [[nodiscard]] std::size_t group_of(const Entry& entry) const noexcept {
    return table_.group_of(entry.hash);
  }

  [[nodiscard]] Duration time_to_drop(Entry& entry, Duration now) noexcept {
    return accounts_.time_to_drop({entry.state, entry.marks}, now);
  }

  /// Returns whether the index needs repair.
  bool remove(Entry& entry) noexcept {
    const bool was_marked = entry.marks.drops_first;
    accounts_.records().detach(entry.marks);
    table_.erase(entry);
    return was_marked;
  }

  /// Returns when the first of the group's other keys expires.
  Duration drop_expired(std::size_t group, Duration now) noexcept {
    Duration first = never;
    bool needs_repair = false;
    table_.for_group(group, [&](Entry& entry) {
      const Duration left = time_to_drop(entry, now);
      if (left.count() == 0) {
        needs_repair = remove(entry) || needs_repair;
        return true;
      }
      first = std::min(first, saturating_add(now, left));
      return false;
    });
    if (!index_.empty()) index_.set(group, first);
    if (needs_repair) repair_index(now);
    return first;
  }

  /// Allocates first, so that a failure changes nothing.
  void resize(std::size_t capacity, Duration now) {
    Table resized{capacity};
    MinTree index{index_.empty() ? 0 : resized.group_count(), never};
    table_.move_into(std::move(resized));
    index_ = std::move(index);
    forget_sweeps();  // The keys have moved, so a pass that is under way may miss some.
    rebuild_index(now);
  }

  void forget_sweeps() noexcept { none_expire_before_ = pass_first_expiry_ = Duration::min(); }

  /// For a key that is new, or may now expire sooner.
  void note_earlier_expiry(Entry& entry, Duration now) noexcept {
    forget_sweeps();
    if (index_.empty()) return;
    const Duration expiry = saturating_add(now, time_to_drop(entry, now));
    if (expiry < index_.earliest()) entry.marks.drops_first = true;
    if (expiry < index_.at(group_of(entry))) index_.set(group_of(entry), expiry);
  }

  void rebuild_index(Duration now) noexcept {
    for (std::size_t group = 0; !index_.empty() && group < table_.group_count(); ++group) {
      refresh_index(group, now);
    }
    repair_index(now);
  }

  /// Makes the earliest time exact again, and marks its key.
  void repair_index(Duration now) noexcept {
    while (!index_.empty()) {
      const std::size_t group = index_.earliest_index();
      Entry* first = refresh_index(group, now);
      if (index_.at(group) != index_.earliest()) continue;
      if (first != nullptr) first->marks.drops_first = true;
      return;
    }
  }

  /// Makes one group's time exact, and returns the key that it belongs to.
  Entry* refresh_index(std::size_t group, Duration now) noexcept {
    Entry* first = nullptr;
    Duration shortest = never;
    table_.for_group(group, [&](Entry& entry) {
      const Duration left = time_to_drop(entry, now);
      if (left < shortest) {
        shortest = left;
        first = &entry;
      }
      return false;
    });
    const Duration expiry = first != nullptr ? saturating_add(now, shortest) : never;
    // A key that has expired did so at some time before now, which is not known.
    index_.set(group, shortest.count() == 0 ? Duration::min() : expiry);
    return first;
  }

  Duration latest_reading_ = Duration::min();
  Table table_;
  KeyAccounts<A> accounts_;
  MinTree index_;
  SharedCounts<A> shared_;
  std::size_t groups_searched_ = 0;                // by `evict_one`, which takes them in turns
  Duration none_expire_before_ = Duration::min();  // as the last whole pass found
  Duration pass_first_expiry_ = Duration::min();   // as far as the present pass has come
};

}  // namespace sluice::detail
