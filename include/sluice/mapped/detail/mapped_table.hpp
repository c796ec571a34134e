#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>

#include <sluice/base/wide.hpp>
#include <sluice/keyed/detail/min_tree.hpp>
#include <sluice/mapped/detail/layout.hpp>
#include <sluice/mapped/detail/posix_file.hpp>
#include <sluice/mapped/detail/robust_mutex.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// For the few words of the file that are read without their lock.
inline std::atomic<std::uint64_t>& shared_word(std::uint64_t& word) noexcept {
  static_assert(std::atomic<std::uint64_t>::is_always_lock_free);
  return reinterpret_cast<std::atomic<std::uint64_t>&>(word);
}

/// One table of the file, mapped: where its parts lie, and what all its shards share, which is how
/// many keys there are and which shard has the first to expire. A shard reports under its own lock.
class MappedTable {
 public:
  MappedTable(const PosixFile& file, std::uint64_t offset, TableShape shape)
      : file_{file},
        offset_{offset},
        shape_{shape},
        mapping_{file.map(offset, shape.size())},
        shard_count_{static_cast<std::size_t>(shape.shard_count())},
        shards_{at<ShardHeader>(shape.shards_at())},
        heads_{at<EntryHead>(shape.heads_at())},
        counts_{at<std::uint32_t>(shape.counts_at()), shard_count_},
        expiries_{std::span{at<Duration>(TableShape::expiries_at), 2 * shard_count_}} {}

  [[nodiscard]] const PosixFile& file() const noexcept { return file_; }
  [[nodiscard]] const Mapping& mapping() const noexcept { return mapping_; }
  [[nodiscard]] std::uint64_t offset() const noexcept { return offset_; }
  [[nodiscard]] TableShape shape() const noexcept { return shape_; }
  [[nodiscard]] TableHeader& header() const noexcept { return *at<TableHeader>(0); }

  /// It comes after all the others, and its one key is not counted.
  [[nodiscard]] std::size_t overflow_shard() const noexcept { return shard_count_; }

  [[nodiscard]] std::size_t shard_of(const KeyDigest& digest) const noexcept {
    return static_cast<std::size_t>(
        static_cast<std::uint64_t>(multiply(digest[0], shard_count_) >> 64));
  }

  [[nodiscard]] ShardHeader& shard(std::size_t index) const noexcept { return shards_[index]; }

  [[nodiscard]] EntryHead& head(std::size_t shard, std::size_t slot) const noexcept {
    return heads_[shard * ShardHeader::slot_count + slot];
  }

  /// The slot past a shard's last is its journal's.
  [[nodiscard]] std::byte* tail(std::size_t shard, std::size_t slot) const noexcept {
    const std::uint64_t index = std::uint64_t{shard} * (ShardHeader::slot_count + 1) + slot;
    return at<std::byte>(shape_.tails_at() + index * shape_.tail_size());
  }

  /// Only for a process that has the table to itself. It trusts nothing that a crash or a reboot
  /// may have left, yet reads no key: each shard recovers when it is next locked.
  void initialize_locks() {
    header().occupancy.initialize(file_);
    for (std::size_t index = 0; index <= shard_count_; ++index) {
      shard(index).mutex.initialize(file_);
      // After a power cut, an entry may hold a later permit than its shard has on record.
      shard(index).last_permit += std::uint64_t{1} << 32;
    }
    // A table that seems full then looks at every shard before it turns a key away.
    std::fill_n(at<Duration>(TableShape::expiries_at), 2 * shard_count_, Duration::min());
    with_occupancy([] {});
  }

  [[nodiscard]] std::uint64_t key_count() const noexcept {
    return shared_word(header().key_count).load();
  }

  /// Counts a key unless there are `max_keys`. Its expiry goes on record with it, so that if its
  /// process dies before writing it, the place is found again by then.
  [[nodiscard]] bool try_add_key(std::size_t shard, Duration expiry, std::uint64_t max_keys) {
    return with_occupancy([&] {
      if (key_count() >= max_keys) return false;
      expiries_.set(shard, std::min(expiries_.at(shard), expiry));
      order_stores();
      set_count(shard, counts_[shard] + 1);
      return true;
    });
  }

  void report(std::size_t shard, std::uint32_t count, Duration first_expiry) {
    if (shard == overflow_shard()) return;
    with_occupancy([&] {
      set_count(shard, count);
      order_stores();
      expiries_.set(shard, first_expiry);
    });
  }

  struct FirstToExpire {
    std::size_t shard;
    Duration time;
    std::uint64_t key_count;
  };

  [[nodiscard]] FirstToExpire first_to_expire() {
    return with_occupancy([&] {
      return FirstToExpire{expiries_.earliest_index(), expiries_.earliest(), key_count()};
    });
  }

  /// Whether this is what a locked shard has last reported.
  [[nodiscard]] bool has_on_record(std::size_t shard, std::uint32_t count, Duration first_expiry) {
    return shard == overflow_shard() || with_occupancy([&] {
             return counts_[shard] == count && expiries_.at(shard) == first_expiry &&
                    expiries_.earliest() <= first_expiry;
           });
  }

  /// Only its shard's lock is needed. There is no count for the overflow shard.
  [[nodiscard]] bool is_empty_on_record(std::size_t shard) const noexcept {
    return shard != overflow_shard() && counts_[shard] == 0;
  }

  [[nodiscard]] bool has_true_key_count() {
    return with_occupancy([&] { return key_count() == sum_of_counts(); });
  }

 private:
  template <class T>
  [[nodiscard]] T* at(std::uint64_t offset) const noexcept {
    return reinterpret_cast<T*>(mapping_.get() + offset);
  }

  template <class Work>
  std::invoke_result_t<Work> with_occupancy(Work work) {
    RobustMutex& mutex = header().occupancy;
    const RobustLock lock{mutex, file_};
    if (mutex.needs_recovery != 0) {
      shared_word(header().key_count).store(sum_of_counts());
      expiries_.rebuild();
      order_stores();
      mutex.needs_recovery = 0;
    }
    return work();
  }

  [[nodiscard]] std::uint64_t sum_of_counts() const noexcept {
    return std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0});
  }

  void set_count(std::size_t shard, std::uint32_t count) noexcept {
    shared_word(header().key_count).store(key_count() - counts_[shard] + count);
    counts_[shard] = count;
  }

  const PosixFile& file_;
  std::uint64_t offset_;
  TableShape shape_;
  Mapping mapping_;
  std::size_t shard_count_;
  ShardHeader* shards_;
  EntryHead* heads_;
  std::span<std::uint32_t> counts_;
  BasicMinTree<std::span<Duration>> expiries_;
};

}  // namespace sluice::detail
