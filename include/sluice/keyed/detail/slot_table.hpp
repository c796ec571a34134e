#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/prefetch.hpp>
#include <sluice/keyed/detail/key_records.hpp>

namespace sluice::detail {

/// A slot straddles no more cache lines than it must, where that takes little padding.
constexpr std::size_t slot_alignment(std::size_t size) noexcept {
  if (size == cache_line / 2) return size;
  return (cache_line - size % cache_line) % cache_line <= size / 7 ? cache_line : 8;
}

/// A key with its state.
template <class Key, class State>
struct alignas(Key) alignas(State) alignas(slot_alignment(8 + sizeof(Key) +
                                                          sizeof(State))) TableSlot {
  std::uint32_t hash = 0;  ///< 0 in an empty slot, whose key and state do not exist.
  KeyMarks marks;
  union {
    Key key;
  };
  union {
    State state;
  };

  TableSlot() noexcept {}  // NOLINT(modernize-use-equals-default): the unions would delete it
  TableSlot(const TableSlot&) = delete;
  TableSlot& operator=(const TableSlot&) = delete;
  ~TableSlot() {
    if (hash != 0) vacate();
  }

  void fill(std::uint32_t new_hash, Key&& new_key, State&& new_state) noexcept {
    std::construct_at(std::addressof(key), std::move(new_key));
    std::construct_at(std::addressof(state), std::move(new_state));
    hash = new_hash;
    marks = {};
  }

  void take(TableSlot& other) noexcept {
    fill(other.hash, std::move(other.key), std::move(other.state));
    marks = other.marks;
    other.vacate();
  }

  void vacate() noexcept {
    std::destroy_at(std::addressof(key));
    std::destroy_at(std::addressof(state));
    hash = 0;
  }
};

/// A hash table with linear probing, whose runs are sorted by home slot. The hash alone tells where
/// a key is to within a cache line or two, so a lookup waits for memory once. One slot is always
/// empty.
///
/// A *group* is the keys whose homes are 16 neighbouring slots: the unit in which keys are swept.
template <class Key, class State>
class SlotTable {
 public:
  using Entry = TableSlot<Key, State>;

  static constexpr std::size_t group_width = 16;

  SlotTable() = default;
  explicit SlotTable(std::size_t capacity) : slots_(capacity), capacity_{capacity} {}

  /// Growing by a third keeps a large table between 56% and 75% full.
  static constexpr std::size_t capacity_for(std::size_t keys) noexcept {
    return keys == 0 ? 0 : least_capacity(keys) * 4 / 3 + 2;
  }

  /// With this many slots, a thread that probes for its key, and the processor that fetches ahead,
  /// seldom take another thread's slot from its cache. A large table lies in no cache anyway.
  static constexpr std::size_t capacity_to_keep_apart(std::size_t keys) noexcept {
    return keys > 256 ? 0 : std::min<std::size_t>(8 * keys, 512);
  }

  [[nodiscard]] const Entry* data() const noexcept { return slots_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] bool has_room() const noexcept { return least_capacity(size_ + 1) <= capacity_; }

  [[nodiscard]] std::size_t group_count() const noexcept {
    return (capacity_ + group_width - 1) / group_width;
  }

  [[nodiscard]] std::size_t group_of(std::uint32_t hash) const noexcept {
    return home(hash) / group_width;
  }

  static constexpr std::size_t home(std::uint32_t hash, std::size_t capacity) noexcept {
    return static_cast<std::size_t>(std::uint64_t{hash} * capacity >> 32);
  }

  template <class View>
  [[nodiscard]] SLUICE_INLINE Entry* find(std::uint32_t hash, const View& key) {
    if (size_ == 0) return nullptr;
    for (std::size_t position = home(hash), steps = 0;; position = next(position), ++steps) {
      Entry& slot = slots_[position];
      if (slot.hash == hash && slot.key == key) return &slot;
      if (slot.hash == 0 || displacement(position) < steps) return nullptr;
    }
  }

  /// The key is absent, and there is room.
  Entry& insert(std::uint32_t hash, Key&& key, State&& state) noexcept {
    Entry& slot = open_slot(hash);
    slot.fill(hash, std::move(key), std::move(state));
    return slot;
  }

  void erase(Entry& slot) noexcept {
    slot.vacate();
    --size_;
    auto gap = static_cast<std::size_t>(&slot - slots_.data());
    for (; slots_[next(gap)].hash != 0 && displacement(next(gap)) != 0; gap = next(gap)) {
      slots_[gap].take(slots_[next(gap)]);
    }
  }

  /// Moves every entry to `target`, and becomes it.
  void move_into(SlotTable target) noexcept {
    for (Entry& slot : slots_) {
      if (slot.hash != 0) target.open_slot(slot.hash).take(slot);
    }
    *this = std::move(target);
  }

  /// Calls `visit` for each entry of a group. It returns true if it has erased that entry.
  template <class Visit>
  void for_group(std::size_t group, Visit visit) {
    std::size_t position = group * group_width;
    prefetch_lines(reinterpret_cast<std::uintptr_t>(&slots_[position]),
                   group_width * sizeof(Entry) / cache_line + 1);
    const std::size_t width = std::min(group_width, capacity_ - position);
    for (std::size_t steps = 0;;) {
      Entry& slot = slots_[position];
      const std::size_t shift = slot.hash == 0 ? 0 : displacement(position);
      if (steps >= width + shift) return;
      const bool is_member = slot.hash != 0 && shift <= steps;
      if (is_member && visit(slot)) continue;
      position = next(position);
      ++steps;
    }
  }

  template <class Visit>
  void for_each(Visit visit) {
    for (Entry& slot : slots_) {
      if (slot.hash != 0) visit(slot);
    }
  }

 private:
  /// A small table is sparser. It costs little, and shortens the probes.
  static constexpr std::size_t least_capacity(std::size_t keys) noexcept {
    return std::min(3 * keys, keys * 4 / 3 + 32);
  }

  [[nodiscard]] std::size_t home(std::uint32_t hash) const noexcept {
    return home(hash, capacity_);
  }

  [[nodiscard]] std::size_t next(std::size_t position) const noexcept {
    return position + 1 == capacity_ ? 0 : position + 1;
  }

  [[nodiscard]] std::size_t displacement(std::size_t position) const noexcept {
    const std::size_t start = home(slots_[position].hash);
    return position >= start ? position - start : position + capacity_ - start;
  }

  /// Shifts the rest of the run along, to empty the slot where this hash belongs.
  Entry& open_slot(std::uint32_t hash) noexcept {
    std::size_t position = home(hash);
    for (std::size_t steps = 0; slots_[position].hash != 0 && displacement(position) >= steps;
         ++steps) {
      position = next(position);
    }
    std::size_t gap = position;
    while (slots_[gap].hash != 0) {
      gap = next(gap);
    }
    while (gap != position) {
      const std::size_t before = (gap == 0 ? capacity_ : gap) - 1;
      slots_[gap].take(slots_[before]);
      gap = before;
    }
    ++size_;
    return slots_[position];
  }

  std::vector<Entry> slots_;
  std::size_t capacity_ = 0;
  std::size_t size_ = 0;
};

}  // namespace sluice::detail
