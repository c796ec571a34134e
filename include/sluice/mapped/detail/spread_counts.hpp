#pragma once

#include <array>
#include <cstdint>
#include <span>

#include <sluice/base/key_digest.hpp>
#include <sluice/mapped/detail/layout.hpp>
#include <sluice/mapped/detail/limit_codec.hpp>
#include <sluice/mapped/detail/mapped_shard.hpp>

// The counts of `WhenFull::spread` in a file. Each is an entry of its keys' own shard, under a
// digest that is made from theirs. A key that gets a place starts from a copy of it.
namespace sluice::detail {

[[nodiscard]] inline bool has_spread_counts(const ShardHeader& shard) noexcept {
  return shard.shared_count != 0 && shard.spread_width.get() != 0;
}

/// Rules with several windows have a count each, up to this many in all.
[[nodiscard]] inline bool has_room_for_count(const ShardHeader& shard) noexcept {
  return shard.shared_count < 4 * std::uint64_t{shard.spread_width.get()} + 32;
}

/// The first word keeps the key's shard, and tells the rule; the second is the same for every rule.
///
/// A short window would wipe out a long one's usage, and so would a fast bucket a slow one's. Any
/// other limit can change, and its usage carries over.
inline KeyDigest spread_digest(const KeyDigest& key, std::span<const StoredRule> rules,
                               const MappedShard& shard) noexcept {
  std::uint64_t windows = 0;
  for (const StoredRule& each : rules) {
    const StoredRule rule = each.timing();
    windows = checksum_of(std::array{windows, checksum_of(std::as_bytes(std::span{&rule, 1}))});
  }
  const std::uint64_t count = (key[1] >> 32) * shard.header().spread_width.get() >> 32;
  const std::uint64_t within_shard = UINT64_MAX / shard.table().shard_count();
  return {(key[0] & ~within_shard) | (windows & within_shard), checksum_of(std::array{count})};
}

}  // namespace sluice::detail
