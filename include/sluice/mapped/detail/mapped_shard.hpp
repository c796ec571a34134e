#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include <sluice/base/compiler.hpp>
#include <sluice/base/prefetch.hpp>
#include <sluice/mapped/detail/entry_bytes.hpp>
#include <sluice/mapped/detail/layout.hpp>
#include <sluice/mapped/detail/mapped_table.hpp>
#include <sluice/mapped/detail/robust_mutex.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// One shard, locked for as long as this exists. It finds, writes and drops entries, and knows
/// nothing of what they hold.
///
/// A kill at any point leaves each key either as it was or as it was to become: a slot is freed by
/// clearing its entry's size, and is written through the journal. Counts and expiries may be left
/// behind, and `recover` works them out again.
class MappedShard {
  static constexpr std::size_t slot_count = ShardHeader::slot_count;

 public:
  using Slot = std::optional<std::size_t>;

  SLUICE_INLINE MappedShard(MappedTable& table, std::size_t index)
      : table_{table},
        index_{index},
        shard_{table.shard(index)},
        lock_{shard_.mutex, table.file()} {}

  /// Starts fetching what `find` will most likely read, while the lock and the clock are awaited.
  SLUICE_INLINE static void prefetch(const MappedTable& table, std::size_t index,
                                     const KeyDigest& digest) noexcept {
    const std::size_t home = home_of(digest);
    prefetch_lines(reinterpret_cast<std::uintptr_t>(&table.shard(index)), 3);
    prefetch_lines(reinterpret_cast<std::uintptr_t>(&table.head(index, home)), 4);
    prefetch_lines(reinterpret_cast<std::uintptr_t>(&table.shard(index).tags[home]), 1);
  }

  [[nodiscard]] MappedTable& table() const noexcept { return table_; }
  [[nodiscard]] Duration first_expiry() const noexcept { return shard_.first_expiry; }
  [[nodiscard]] std::uint64_t& last_permit() const noexcept { return shard_.last_permit; }

  [[nodiscard]] std::uint32_t key_count() const noexcept {
    const auto free = std::count(shard_.tags.begin(), shard_.tags.end(), std::uint16_t{0});
    return static_cast<std::uint32_t>(slot_count) - static_cast<std::uint32_t>(free);
  }

  /// Call it before anything else.
  SLUICE_INLINE void recover() {
    if (shard_.mutex.needs_recovery != 0) [[unlikely]] {
      finish_interrupted_work();
    }
  }

  /// The key's slot, with its entry in `entry`. For a key that is not here `entry` is empty.
  [[nodiscard]] SLUICE_INLINE Slot find(const KeyDigest& digest, EntryBytes& entry) {
    const Slot found = probe(digest, tag_of(digest), [&](std::size_t slot) SLUICE_INLINE_LAMBDA {
      read(slot, entry);
      const KeyDigest stored = entry.header().digest;
      return stored[0] == digest[0] && stored[1] == digest[1];
    });
    if (!found) entry.clear();
    return found;
  }

  /// The entry must fit the table's.
  SLUICE_INLINE void write(std::size_t slot, const EntryBytes& entry) {
    if (const Duration expiry = entry.header().expires_at; expiry < first_expiry()) [[unlikely]] {
      set_first_expiry(expiry, slot);
      report();
    }
    commit(slot, entry);
  }

  /// False if the table has `max_keys`, or this shard has no free slot.
  [[nodiscard]] bool try_insert(const EntryBytes& entry, std::uint64_t max_keys) {
    const EntryHeader header = entry.header();
    const Slot slot = probe(header.digest, 0, [](std::size_t) { return true; });
    if (!slot) return false;
    const bool is_counted = index_ != table_.overflow_shard();
    if (is_counted && !table_.try_add_key(index_, header.expires_at, max_keys)) return false;
    if (header.expires_at < first_expiry()) set_first_expiry(header.expires_at, *slot);
    commit(*slot, entry);
    return true;
  }

  [[nodiscard]] bool is_full() const noexcept { return key_count() == slot_count; }

  void erase(std::size_t slot) {
    vacate(slot);
    report();
  }

  /// Whether `first_expiry` is when a key really expires, and no mere bound.
  [[nodiscard]] bool knows_first_expiry() const noexcept {
    const std::size_t slot = shard_.first_slot % slot_count;
    return first_expiry() == never || (shard_.tags[slot] != 0 && expiry_of(slot) == first_expiry());
  }

  /// Drops the keys that have expired, and makes `first_expiry` exact.
  void sweep(Duration now) {
    Duration first = never;
    std::size_t first_slot = 0;
    EntryBytes entry;
    for_each_slot([&](std::size_t slot) {
      if (const Duration expiry = expiry_of(slot); expiry <= now) {
        read(slot, entry);  // Damage to its expiry must not forgive a key in silence.
        vacate(slot);
      } else if (expiry < first) {
        first = expiry;
        first_slot = slot;
      }
    });
    set_first_expiry(first, first_slot);
    report();
  }

  /// Calls `change(entry)` for each key that expires after `time`, and writes the entry if that
  /// returns true.
  template <class Change>
  void rewrite_those_after(Duration time, Change change) {
    EntryBytes entry;
    for_each_slot([&](std::size_t slot) {
      if (expiry_of(slot) <= time) return;
      read(slot, entry);
      if (change(entry)) write(slot, entry);
    });
  }

  /// Calls `visit(entry)` for each whole entry, and returns whether all were whole.
  template <class Visit>
  [[nodiscard]] bool for_each_entry(Visit visit) const {
    bool is_whole = true;
    EntryBytes entry;
    for_each_slot([&](std::size_t slot) {
      if (try_copy(table_.head(index_, slot), slot, entry)) {
        visit(entry);
      } else {
        is_whole = false;
      }
    });
    return is_whole;
  }

  /// Throws unless every entry is whole, is found where it lies, and is rightly reported.
  void verify() {
    EntryBytes entry;
    EntryBytes found;
    for_each_slot([&](std::size_t slot) {
      read(slot, entry);
      const EntryHeader header = entry.header();
      const bool is_in_shard =
          index_ == table_.overflow_shard() || index_ == table_.shard_of(header.digest);
      if (!is_in_shard || find(header.digest, found) != slot) drop_damaged(slot);
      if (header.expires_at < first_expiry()) table_.file().refuse("has a damaged expiry");
    });
    if (shard_.mutex.unfinished != 0 ||
        !table_.has_on_record(index_, key_count(), first_expiry())) {
      table_.file().refuse("has a damaged shard");
    }
  }

 private:
  static std::uint16_t tag_of(const KeyDigest& digest) noexcept {
    return std::max<std::uint16_t>(static_cast<std::uint16_t>(digest[1]), 1);
  }

  static std::size_t home_of(const KeyDigest& digest) noexcept {
    return static_cast<std::size_t>((digest[1] >> 32) * slot_count >> 32);
  }

  /// The first slot from the key's home on that has this tag and `is_it`. It goes all the way
  /// round, so a slot that is freed needs no tombstone.
  template <class IsIt>
  [[nodiscard]] SLUICE_INLINE Slot probe(const KeyDigest& digest, std::uint16_t tag,
                                         IsIt is_it) const {
    std::size_t slot = home_of(digest);
    for (std::size_t left = slot_count; left > 0; --left) {
      if (shard_.tags[slot] == tag && is_it(slot)) return slot;
      if (++slot == slot_count) slot = 0;
    }
    return std::nullopt;
  }

  template <class Visit>
  void for_each_slot(Visit visit) const {
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
      if (shard_.tags[slot] != 0) visit(slot);
    }
  }

  static EntryHeader header_in(const EntryHead& head) noexcept {
    EntryHeader header{};
    std::memcpy(&header, head.data(), sizeof header);
    return header;
  }

  [[nodiscard]] Duration expiry_of(std::size_t slot) const noexcept {
    return header_in(table_.head(index_, slot)).expires_at;
  }

  /// False if the entry is damaged.
  [[nodiscard]] SLUICE_INLINE bool try_copy(const EntryHead& head, std::size_t slot,
                                            EntryBytes& entry) const {
    const EntryHeader header = header_in(head);
    if (header.size < sizeof header || header.size > table_.shape().entry_size) return false;
    entry.resize(header.size);
    std::memcpy(entry.data(), head.data(), head_size);
    if (header.size > head_size) {
      std::memcpy(entry.data() + head_size, table_.tail(index_, slot), header.size - head_size);
    }
    return entry.checksum() == header.checksum;
  }

  SLUICE_INLINE void read(std::size_t slot, EntryBytes& entry) {
    if (!try_copy(table_.head(index_, slot), slot, entry)) drop_damaged(slot);
  }

  [[noreturn]] SLUICE_COLD void drop_damaged(std::size_t slot) {
    erase(slot);
    table_.file().refuse("had a damaged key, whose usage is lost");
  }

  SLUICE_INLINE void put(EntryHead& head, std::size_t slot,
                         const EntryBytes& entry) const noexcept {
    std::memcpy(head.data(), entry.data(), head_size);
    if (entry.size() > head_size) {
      std::memcpy(table_.tail(index_, slot), entry.data() + head_size, entry.size() - head_size);
    }
  }

  SLUICE_INLINE void commit(std::size_t slot, const EntryBytes& entry) noexcept {
    put(shard_.journal, slot_count, entry);
    order_stores();
    shard_.mutex.unfinished = static_cast<std::uint32_t>(slot + 1);
    order_stores();
    apply(slot, entry);
    order_stores();
    shard_.mutex.unfinished = 0;
    order_stores();
  }

  SLUICE_INLINE void apply(std::size_t slot, const EntryBytes& entry) noexcept {
    put(table_.head(index_, slot), slot, entry);
    // A line of tags that nobody writes stays in every processor's cache.
    const std::uint16_t tag = tag_of(entry.header().digest);
    if (shard_.tags[slot] != tag) shard_.tags[slot] = tag;
  }

  /// Until the size is cleared, `restore_tags` would bring the key back.
  void vacate(std::size_t slot) noexcept {
    shard_.tags[slot] = 0;
    order_stores();
    std::memset(table_.head(index_, slot).data() + offsetof(EntryHeader, size), 0,
                sizeof(EntryHeader::size));
    order_stores();
  }

  /// No checksum covers the tags, and a key whose tag is damaged would be forgiven in silence. So
  /// each whole entry gets its tag again. The entries of a shard that is empty stay unread.
  void restore_tags() {
    if (key_count() == 0 && table_.is_empty_on_record(index_)) return;
    EntryBytes entry;
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
      const EntryHead& head = table_.head(index_, slot);
      const std::uint16_t tag = tag_of(header_in(head).digest);
      if (shard_.tags[slot] != tag && try_copy(head, slot, entry)) shard_.tags[slot] = tag;
    }
  }

  /// A write never replaces another key, so a pending slot that holds one is damage, and is
  /// ignored.
  void replay_journal() {
    const std::uint32_t slot = shard_.mutex.unfinished - 1;
    EntryBytes entry;
    if (slot >= slot_count || !try_copy(shard_.journal, slot_count, entry)) return;
    const std::uint16_t tag = shard_.tags[slot];
    if (tag == 0 || tag == tag_of(entry.header().digest)) apply(slot, entry);
  }

  SLUICE_NOINLINE void finish_interrupted_work() {
    restore_tags();
    replay_journal();
    order_stores();
    shard_.mutex.unfinished = 0;
    set_first_expiry(key_count() == 0 ? never : Duration::min(), 0);
    report();
    order_stores();
    shard_.mutex.needs_recovery = 0;
  }

  void set_first_expiry(Duration time, std::size_t slot) noexcept {
    shard_.first_expiry = time;
    shard_.first_slot = static_cast<std::uint32_t>(slot);
  }

  SLUICE_NOINLINE void report() { table_.report(index_, key_count(), first_expiry()); }

  MappedTable& table_;
  std::size_t index_;
  ShardHeader& shard_;
  RobustLock lock_;
};

}  // namespace sluice::detail
