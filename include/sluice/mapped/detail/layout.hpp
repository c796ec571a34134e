#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <sluice/base/compiler.hpp>
#include <sluice/base/key_digest.hpp>
#include <sluice/base/wide.hpp>
#include <sluice/mapped/detail/robust_mutex.hpp>
#include <sluice/types/units.hpp>

// Version 1 of the file, as docs/mapped-format.md describes it. Files outlive releases: a change
// here needs a new version, and a way to open the old one.
namespace sluice::detail {

static_assert(std::endian::native == std::endian::little,
              "sluice: MappedLimiter needs a little-endian processor.");

/// Finds damage by accident. It is no defence against whoever may write the file.
SLUICE_INLINE std::uint64_t checksum_of(std::span<const std::byte> words) noexcept {
  constexpr std::uint64_t odd = 0x9e37'79b9'7f4a'7c15;
  std::uint64_t sum = 0;
  std::uint64_t salt = 0;
  for (std::size_t at = 0; at + 8 <= words.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, words.data() + at, 8);
    salt += odd;
    const std::uint64_t salted = word ^ salt;
    sum += salted * odd ^ static_cast<std::uint64_t>(multiply(salted, odd) >> 64);
  }
  return sum;
}

template <std::size_t count>
std::uint64_t checksum_of(const std::array<std::uint64_t, count>& words) noexcept {
  return checksum_of(std::as_bytes(std::span{words}));
}

struct FileHeader {
  static constexpr std::array<char, 8> own_magic{'s', 'l', 'u', 'i', 'c', 'e', '\0', '\n'};
  static constexpr std::uint32_t own_version = 1;
  /// In `table` while the first one is being made.
  static constexpr std::uint64_t no_table = 0x656c'6261'745f'6f6e;
  /// Added to `table` while its keys are being copied to a larger one.
  static constexpr std::uint64_t growing = 1;

  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t mutex_kind;
  DigestSecret secret;
  std::uint64_t secret_checksum;
  /// The offset of the table in use.
  alignas(8) std::uint64_t table;
  std::array<std::uint64_t, 2> unused;
  RobustMutex growth;
};

/// An entry's first `head_size` bytes lie with those of other entries, and the rest, its tail,
/// apart. Most keys need only a head, so the pages in use are few.
inline constexpr std::size_t head_size = 128;
using EntryHead = std::array<std::byte, head_size>;

struct EntryHeader {
  /// Of all the entry's bytes after it.
  std::uint64_t checksum;
  KeyDigest digest;
  /// When the key loses its place.
  Duration expires_at;
  std::uint32_t size;
  std::uint16_t limit_count;
  /// Whether the entry has a `KeyRecord`'s times and permits.
  std::uint8_t has_record;
  /// As in `KeyMarks`.
  std::uint8_t is_postponed;
};

struct ShardHeader {
  /// With 128 keys to a shard on average, one shard in 10^12 would need more.
  static constexpr std::size_t slot_count = 216;

  /// Its `unfinished` is one more than the slot that the journal is being copied to.
  RobustMutex mutex;
  /// No key of the shard expires sooner. It is exact while the key in `first_slot` expires then.
  Duration first_expiry;
  /// An entry is written here first, so that a copy which a kill interrupts can be made again.
  EntryHead journal;
  /// A part of the digest of each slot's key; 0 where a slot is free.
  std::array<std::uint16_t, slot_count> tags;
  std::uint32_t unused;
  std::uint32_t first_slot;
  std::uint64_t last_permit;
};

/// The size of a table, from which follows where its parts lie.
struct TableShape {
  /// Tables begin at multiples of this, which is a whole number of pages on any system.
  static constexpr std::uint64_t alignment = 65'536;
  static constexpr std::uint64_t largest_max_keys = 100'000'000;
  static constexpr std::uint64_t largest_entry = 1 << 20;

  std::uint64_t max_keys = 1;
  std::uint64_t entry_size = head_size;

  [[nodiscard]] constexpr bool is_valid() const noexcept {
    return max_keys >= 1 && max_keys <= largest_max_keys && entry_size >= head_size &&
           entry_size <= largest_entry && entry_size % 8 == 0;
  }

  /// The smallest shape that holds all that either does.
  [[nodiscard]] constexpr TableShape joined_with(const TableShape& other) const noexcept {
    return {std::max(max_keys, other.max_keys), std::max(entry_size, other.entry_size)};
  }

  /// One more shard follows these, for the overflow limit.
  [[nodiscard]] constexpr std::uint64_t shard_count() const noexcept {
    return (max_keys + 127) / 128;
  }

  [[nodiscard]] constexpr std::uint64_t tail_size() const noexcept {
    return entry_size - head_size;
  }

  // Offsets from the start of the table.
  static constexpr std::uint64_t expiries_at = 128;
  [[nodiscard]] constexpr std::uint64_t counts_at() const noexcept {
    return expiries_at + 2 * shard_count() * sizeof(Duration);
  }
  [[nodiscard]] constexpr std::uint64_t shards_at() const noexcept {
    return round_up(counts_at() + shard_count() * sizeof(std::uint32_t), 64);
  }
  [[nodiscard]] constexpr std::uint64_t heads_at() const noexcept {
    return round_up(shards_at() + (shard_count() + 1) * sizeof(ShardHeader), alignment);
  }
  [[nodiscard]] constexpr std::uint64_t tails_at() const noexcept {
    return heads_at() + (shard_count() + 1) * ShardHeader::slot_count * head_size;
  }
  /// Each shard has one tail more than it has slots, for its journal.
  [[nodiscard]] constexpr std::uint64_t size() const noexcept {
    return round_up(tails_at() + (shard_count() + 1) * (ShardHeader::slot_count + 1) * tail_size(),
                    alignment);
  }

  friend constexpr bool operator==(const TableShape&, const TableShape&) noexcept = default;

 private:
  static constexpr std::uint64_t round_up(std::uint64_t size, std::uint64_t unit) noexcept {
    return (size + unit - 1) / unit * unit;
  }
};

struct TableHeader {
  /// Of the table's offset in the file, and its shape.
  std::uint64_t checksum;
  TableShape shape;
  std::array<std::uint64_t, 5> unused;
  /// Guards the number of keys, and the expiries and counts of the shards.
  RobustMutex occupancy;
  alignas(8) std::uint64_t key_count;

  [[nodiscard]] static std::uint64_t checksum_for(std::uint64_t offset, TableShape shape) noexcept {
    return checksum_of(std::array{offset, shape.max_keys, shape.entry_size});
  }
};

static_assert(sizeof(FileHeader) == 120 && sizeof(TableHeader) == TableShape::expiries_at &&
              sizeof(ShardHeader) == 640 && sizeof(EntryHeader) == 40);

}  // namespace sluice::detail
