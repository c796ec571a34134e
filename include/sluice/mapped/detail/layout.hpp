#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/base/key_digest.hpp>
#include <sluice/mapped/detail/checksum.hpp>
#include <sluice/mapped/detail/file_lock.hpp>
#include <sluice/types/units.hpp>

// Version 2 of the file, as docs/stored-formats.md describes it. Files outlive releases: a change
// here needs a new version, and a way to open the old one.
namespace sluice::detail {

static_assert(std::endian::native == std::endian::little,
              "sluice: MappedLimiter needs a little-endian processor.");

constexpr std::uint64_t round_up(std::uint64_t size, std::uint64_t unit) noexcept {
  return (size + unit - 1) / unit * unit;
}

/// It is the same in version 1.
struct FileHeader {
  static constexpr std::array<char, 8> own_magic{'s', 'l', 'u', 'i', 'c', 'e', '\0', '\n'};
  static constexpr std::uint32_t own_version = 2;
  /// In `table` while the first one is being made.
  static constexpr std::uint64_t no_table = 0x656c'6261'745f'6f6e;
  /// Tables begin at multiples of this, which is a whole number of pages on any system.
  static constexpr std::uint64_t alignment = 65'536;

  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t unused;
  DigestSecret secret;
  std::uint64_t secret_checksum;
  std::uint64_t table;
};

/// Keys lie in blocks of one size, so that any free block serves any key. A block's number is its
/// offset in the table over that size, and 0 stands for none.
using BlockNumber = std::uint32_t;
inline constexpr std::size_t block_size = 128;

/// An entry begins in a block of its own, its head. This is any other block: a part of an entry's
/// tail, or a free one.
struct TailBlock {
  static constexpr std::uint64_t own_mark = 0x6461'6568'5f74'6f6e;

  /// Where a head has its checksum.
  std::uint64_t mark;
  std::uint64_t next;
  std::array<std::byte, block_size - 16> bytes;
};

struct EntryHeader {
  enum Flag : std::uint32_t {
    has_record = 1,    ///< It has a `KeyRecord`'s times and permits.
    is_postponed = 2,  ///< As in `KeyMarks`.
    is_shared = 4,     ///< It is no key, but counts for keys that have no place.
    is_queue = 8,      ///< It is a `QueueHead`.
  };

  static constexpr std::size_t largest_size = (std::size_t{1} << 23) - 8;

  static constexpr std::uint32_t shape_of(std::size_t size, std::size_t limit_count,
                                          std::uint32_t flags) noexcept {
    return static_cast<std::uint32_t>(size / 8 << 12 | limit_count << 4) | flags;
  }

  [[nodiscard]] constexpr std::size_t size() const noexcept { return std::size_t{shape >> 12} * 8; }
  [[nodiscard]] constexpr std::size_t limit_count() const noexcept { return shape >> 4 & 0xff; }
  [[nodiscard]] constexpr std::uint32_t flags() const noexcept { return shape & 0xf; }
  [[nodiscard]] constexpr bool has(std::uint32_t flag) const noexcept {
    return (shape & flag) != 0;
  }

  [[nodiscard]] constexpr std::size_t tail_blocks() const noexcept {
    constexpr std::size_t each = sizeof(TailBlock::bytes);
    return (std::max(size(), block_size) - block_size + each - 1) / each;
  }

  /// Of all the entry's bytes after it; in a queue, of the head's.
  std::uint64_t checksum;
  KeyDigest digest;
  /// When the key loses its place.
  Duration expires_at;
  BlockNumber tail;
  std::uint32_t shape;
};

/// The first block of a run that one shard has taken, for entries or for its index.
struct ChunkHeader {
  /// Of the shard's number, the block of its chunk before this one, this block, and the next two.
  std::uint64_t checksum;
  /// How many blocks follow.
  std::uint32_t size;
  std::uint32_t is_index;
  std::uint64_t next;
};

struct ShardHeader {
  /// Its `unfinished` is the head that the journal is being copied to.
  FileMutex mutex;
  /// Where the last chunk ends.
  GuardedNumber end;
  /// What the clock read at the last change of any key.
  Duration latest_reading;

  // Recovery works these out from the chunks.
  BlockNumber index;
  std::uint32_t slot_count;
  std::uint32_t key_count;
  std::uint32_t shared_count;
  BlockNumber first_free;
  std::uint32_t free_count;
  std::uint32_t block_count;
  BlockNumber last_chunk;

  std::uint64_t first_chunk;
  std::uint64_t last_permit;
  /// Over how many counts the keys without a place are spread, or 0.
  GuardedNumber spread_width;
  std::array<std::uint64_t, 5> unused;
  /// A head is written here first, so that a copy which a kill interrupts can be made again.
  std::array<std::byte, block_size> journal;
};

struct TableHeader {
  static constexpr std::uint64_t most_shards = 1024;

  /// Enough that processes seldom meet, and few enough that a file starts small.
  static constexpr std::uint64_t shards_for(std::uint64_t max_keys) noexcept {
    return std::bit_ceil(std::clamp<std::uint64_t>(max_keys / 1024, 4, most_shards));
  }

  [[nodiscard]] static std::uint64_t checksum_for(std::uint64_t offset,
                                                  std::uint64_t shards) noexcept {
    return checksum_of(std::array{offset, shards});
  }

  // Offsets from the start of the table.
  static constexpr std::uint64_t expiries_at = 128;
  [[nodiscard]] constexpr std::uint64_t counts_at() const noexcept {
    return expiries_at + 2 * shard_count * sizeof(Duration);
  }
  [[nodiscard]] constexpr std::uint64_t shards_at() const noexcept {
    return round_up(counts_at() + shard_count * sizeof(std::uint32_t), block_size);
  }
  [[nodiscard]] constexpr std::uint64_t chunks_at() const noexcept {
    return shards_at() + shard_count * sizeof(ShardHeader);
  }

  std::uint64_t checksum;
  std::uint64_t shard_count;
  /// What a policy's keys stand for, or 0.
  GuardedNumber scope;
  /// Guards the next two.
  FileMutex growth;
  /// The blocks that the disk has room for, and the first that no shard has taken.
  GuardedNumber size;
  std::uint64_t end;
  std::uint64_t unused;
  /// Guards the number of keys, and the expiries and counts of the shards.
  FileMutex occupancy;
  alignas(8) std::uint64_t key_count;
};

static_assert(sizeof(FileHeader) == 48 && sizeof(TableHeader) == 88 && sizeof(EntryHeader) == 40 &&
              sizeof(ShardHeader) == 2 * block_size && sizeof(TailBlock) == block_size);

}  // namespace sluice::detail
