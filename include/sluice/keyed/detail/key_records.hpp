#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <sluice/base/compiler.hpp>
#include <sluice/core/detail/account.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The 32 bits that a slot has for its key, besides the state.
struct KeyMarks {
  static constexpr std::uint32_t max_record = (1U << 29) - 1;

  /// The number of its `KeyRecord`; 0 if it has none.
  std::uint32_t record : 29 = 0;
  /// Its last call brought a rule, so `reconfigure` leaves it alone, even if that rule was equal to
  /// the limiter's.
  std::uint32_t has_own_rule : 1 = 0;
  /// A change of rule has put off its expiry since its last charge.
  std::uint32_t is_postponed : 1 = 0;
  /// It may be the first of its shard to expire, so a change to it must repair the index.
  std::uint32_t drops_first : 1 = 0;

  /// Whether an operation may run straight on the state, under the limiter's rule.
  [[nodiscard]] bool is_plain() const noexcept { return std::bit_cast<std::uint32_t>(*this) == 0; }

#if defined(__cpp_lib_atomic_ref)
  static constexpr bool can_be_busy = true;

  /// For a visitor of an open shard: if the key is plain, keeps other visitors off it.
  [[nodiscard]] SLUICE_INLINE bool try_set_busy() noexcept {
    KeyMarks plain;
    const KeyMarks busy{.record = max_record};  // any marks that are not plain would do
    // Acquire pairs with the release in `clear_busy`, so a visitor sees what the last one wrote.
    return std::atomic_ref{*this}.compare_exchange_strong(plain, busy, std::memory_order_acquire);
  }

  void clear_busy() noexcept {
    std::atomic_ref{*this}.store({}, std::memory_order_release);
  }
#else
  static constexpr bool can_be_busy = false;  // libc++ before 19
#endif
};

/// What few keys need, and so lies outside the slots.
template <class A>
struct KeyRecord {
  /// The rule that the key's state is under.
  A rule;
  ExtendedState<A> extended{};
  /// When a key whose state has been cleared loses its place. See `keep_idle`.
  Duration kept_until = Duration::min();
};

/// The records of one shard, named by small numbers because a slot has no room for a pointer.
template <class A>
class KeyRecords {
 public:
  /// Null if the key has none.
  [[nodiscard]] KeyRecord<A>* find(KeyMarks marks) noexcept {
    return marks.record == 0 ? nullptr : &*cells_[marks.record - 1U].record;
  }

  /// Gives a record to a key that has none. It may move the others; if it throws, nothing changed.
  KeyRecord<A>& attach(KeyMarks& marks, KeyRecord<A> record) {
    if (first_free_ == 0) {
      cells_.emplace_back();
      first_free_ = static_cast<std::uint32_t>(cells_.size());
    }
    Cell& cell = cells_[first_free_ - 1];
    marks.record = std::exchange(first_free_, cell.next_free) & KeyMarks::max_record;
    return cell.record.emplace(std::move(record));
  }

  void detach(KeyMarks& marks) noexcept {
    if (marks.record == 0) return;
    Cell& cell = cells_[marks.record - 1U];
    cell.record.reset();
    cell.next_free = std::exchange(first_free_, std::uint32_t{marks.record});
    marks.record = 0;
  }

  /// Frees all but the records of this table's entries.
  template <class Table>
  void shrink(Table& table) {
    std::size_t count = 0;
    table.for_each([&](const auto& entry) { count += entry.marks.record != 0 ? 1U : 0U; });
    KeyRecords kept;
    kept.cells_.reserve(count);
    table.for_each([&](auto& entry) {
      if (KeyRecord<A>* record = find(entry.marks)) kept.attach(entry.marks, std::move(*record));
    });
    *this = std::move(kept);
  }

  [[nodiscard]] std::size_t heap_bytes() const noexcept {
    std::size_t bytes = cells_.capacity() * sizeof(Cell);
    for (const Cell& cell : cells_) {
      if (cell.record) bytes += cell.record->extended.heap_bytes();
    }
    return bytes;
  }

 private:
  struct Cell {
    std::optional<KeyRecord<A>> record;
    std::uint32_t next_free = 0;
  };

  std::vector<Cell> cells_;
  std::uint32_t first_free_ = 0;
};

}  // namespace sluice::detail
