#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/base/compiler.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/base/scope_exit.hpp>
#include <sluice/mapped/detail/layout.hpp>
#include <sluice/mapped/detail/mapped_shard.hpp>
#include <sluice/mapped/detail/mapped_table.hpp>
#include <sluice/mapped/detail/posix_file.hpp>
#include <sluice/mapped/detail/robust_mutex.hpp>

namespace sluice::detail {

/// Opens the file, and leads each call to the table that is in use.
///
/// A table never changes its shape. To grow, a process appends a larger one, marks the old one as
/// growing, copies it shard by shard, and then names the new one in the header with one store. A
/// call that finds the mark under its shard's lock waits for the growth mutex and starts again. If
/// the process dies before that store, the old table is still whole.
///
/// Locks are taken in the order growth, shard, occupancy.
class TableFile {
 public:
  TableFile(const std::filesystem::path& path, TableShape shape) : file_{path} {
    file_.lock(opening_byte, F_WRLCK);
    bool is_left_empty = file_.size() == 0;
    const ScopeExit finish{[&] {
      if (is_left_empty) try_quietly([&] { file_.truncate(0); });
      try_quietly([&] { file_.lock(opening_byte, F_UNLCK); });
    }};
    if (is_left_empty) file_.write(0, new_header());
    check_header();
    header_ = file_.map(0, sizeof(FileHeader));
    secret_ = header().secret;

    if (file_.try_lock(presence_byte, F_WRLCK)) {
      initialize_locks();
    } else if (header().mutex_kind != RobustMutex::kind) {
      file_.refuse("is in use by a program with another C library or word size");
    }
    file_.lock(presence_byte, F_RDLCK);
    grow(shape);
    is_left_empty = false;
  }

  [[nodiscard]] const DigestSecret& secret() const noexcept { return secret_; }

  /// Returns `work(shard)` for the shard whose index is `pick(table)`.
  template <class Pick, class Work>
  SLUICE_INLINE std::invoke_result_t<Work, MappedShard&> with_shard(Pick pick, Work work) {
    for (;; grow({})) {
      MappedTable& table = *current_.load(std::memory_order_acquire);
      MappedShard shard{table, pick(table)};
      // The mark is set before the shard is copied under this lock, so it cannot be missed.
      if (table_word().load(std::memory_order_relaxed) != table.offset()) continue;
      shard.recover();
      return work(shard);
    }
  }

  /// Locks each shard in turn. If the table grows meanwhile, it starts again on the new one.
  template <class Work>
  void for_each_shard(Work work) {
    const MappedTable* walked = nullptr;
    std::size_t next = 0;
    const auto pick = [&](const MappedTable& table) {
      if (std::exchange(walked, &table) != &table) next = 0;
      return next;
    };
    do {
      with_shard(pick, work);
    } while (next++ != walked->overflow_shard());
  }

  /// The table that this process last saw in use.
  [[nodiscard]] MappedTable& table() const noexcept { return *current_.load(); }

  /// Catches up with other processes, and makes the table at least this large.
  SLUICE_NOINLINE void grow(TableShape least) {
    const RobustLock lock{header().growth, file_};
    MappedTable* old = follow_header();
    // With this lock in hand, a mark can only be that of a process that has died.
    if (old != nullptr) table_word().store(old->offset());
    const TableShape shape = old != nullptr ? old->shape().joined_with(least) : least;
    if (old == nullptr || shape != old->shape()) replace(old, shape);
  }

  void flush() {
    grow({});
    file_.flush(table().mapping());
  }

  void verify() {
    for_each_shard([](MappedShard& shard) { shard.verify(); });
    if (!table().has_true_key_count()) file_.refuse("has a damaged count of keys");
  }

 private:
  /// Locked by one process at a time while it opens the file.
  static constexpr off_t opening_byte = 0;
  /// Shared by all that have the file open, so that the first can tell that it is alone.
  static constexpr off_t presence_byte = 1;

  [[nodiscard]] FileHeader& header() const noexcept {
    return *reinterpret_cast<FileHeader*>(header_.get());
  }

  [[nodiscard]] std::atomic<std::uint64_t>& table_word() const noexcept {
    return shared_word(header().table);
  }

  [[nodiscard]] FileHeader new_header() const {
    FileHeader header{};
    header.magic = FileHeader::own_magic;
    header.version = FileHeader::own_version;
    header.table = FileHeader::no_table;
    if (::getentropy(header.secret.data(), sizeof header.secret) != 0) {
      file_.fail("make a secret for");
    }
    header.secret_checksum = checksum_of(header.secret);
    return header;
  }

  void check_header() const {
    const auto header = file_.read<FileHeader>(0);
    if (header.magic != FileHeader::own_magic) file_.refuse("is not a file of sluice's limits");
    if (file_.size() < sizeof header) file_.refuse("is cut short");
    if (header.version != FileHeader::own_version) {
      file_.refuse("has format version " + std::to_string(header.version) +
                   ", and this release reads only version 1");
    }
    if (header.secret_checksum != checksum_of(header.secret)) file_.refuse("has a damaged header");
  }

  /// Nothing is written before the table is known to be sound.
  void initialize_locks() {
    if (MappedTable* table = follow_header()) table->initialize_locks();
    header().growth.initialize(file_);
    header().mutex_kind = RobustMutex::kind;
  }

  /// Maps the table that the header names, unless that is done. Null if there is none yet.
  MappedTable* follow_header() {
    const std::uint64_t offset = table_word().load() & ~FileHeader::growing;
    if (!tables_.empty() && table().offset() == offset) return &table();
    if (tables_.empty() && offset == FileHeader::no_table) return nullptr;
    if (offset == 0 || offset % TableShape::alignment != 0) file_.refuse("has a damaged header");
    const std::uint64_t size = file_.size();
    if (size < offset || size - offset < sizeof(TableHeader)) file_.refuse("is cut short");
    const auto stored = file_.read<TableHeader>(offset);
    if (stored.checksum != TableHeader::checksum_for(offset, stored.shape) ||
        !stored.shape.is_valid()) {
      file_.refuse("has a damaged table");
    }
    if (size - offset < stored.shape.size()) file_.refuse("is cut short");
    file_.allocate(offset, stored.shape.size());  // A copy of the file may have holes.
    tables_.push_back(std::make_unique<MappedTable>(file_, offset, stored.shape));
    current_.store(tables_.back().get());
    return &table();
  }

  void replace(MappedTable* old, TableShape shape) {
    if (!shape.is_valid()) file_.refuse("cannot hold a key of more than 1 MiB");
    const std::uint64_t offset =
        old != nullptr ? old->offset() + old->shape().size() : TableShape::alignment;
    tables_.reserve(tables_.size() + 1);
    bool is_published = false;
    const ScopeExit undo{[&] {
      if (is_published) return;
      if (old != nullptr) table_word().store(old->offset());
      try_quietly([&] { file_.truncate(offset); });
    }};
    file_.truncate(offset);  // A process may have died while it made a table here.
    file_.allocate(offset, shape.size());
    auto larger = std::make_unique<MappedTable>(file_, offset, shape);
    larger->header().shape = shape;
    larger->header().checksum = TableHeader::checksum_for(offset, shape);
    larger->initialize_locks();

    if (old != nullptr) table_word().store(old->offset() | FileHeader::growing);
    const bool is_whole = old == nullptr || copy_keys(*old, *larger);
    file_.flush(larger->mapping());  // After a power cut the header must not name half a table.
    table_word().store(offset);
    is_published = true;
    tables_.push_back(std::move(larger));
    current_.store(tables_.back().get());
    file_.flush(header_);
    if (old == nullptr) return;

    // Its locks stay, since calls that have yet to learn of the new table still take them.
    const std::uint64_t entries_at = old->shape().heads_at();
    file_.deallocate(old->offset() + entries_at, old->shape().size() - entries_at);
    if (!is_whole) file_.refuse("had damaged keys, whose usage is lost");
  }

  /// Returns whether no key was damaged.
  bool copy_keys(MappedTable& old, MappedTable& larger) const {
    bool is_whole = true;
    std::uint64_t last_permit = 0;
    for (std::size_t index = 0; index <= old.overflow_shard(); ++index) {
      MappedShard source{old, index};
      source.recover();
      last_permit = std::max(last_permit, source.last_permit());
      const auto copy = [&](const EntryBytes& entry) {
        MappedShard target{larger, index == old.overflow_shard()
                                       ? larger.overflow_shard()
                                       : larger.shard_of(entry.header().digest)};
        target.recover();
        if (!target.try_insert(entry, UINT64_MAX)) file_.refuse("has too many keys in one shard");
      };
      is_whole = source.for_each_entry(copy) && is_whole;
    }
    for (std::size_t index = 0; index <= larger.overflow_shard(); ++index) {
      larger.shard(index).last_permit = last_permit;
    }
    return is_whole;
  }

  PosixFile file_;
  Mapping header_;
  DigestSecret secret_{};
  /// Earlier tables stay mapped, since other threads may be waiting for their locks. The growth
  /// mutex guards the list.
  std::vector<std::unique_ptr<MappedTable>> tables_;
  std::atomic<MappedTable*> current_{nullptr};
};

}  // namespace sluice::detail
