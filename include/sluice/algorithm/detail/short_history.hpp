#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <sluice/algorithm/detail/packed_entries.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// A `HistoryLike` of at most `max_size` entries, none of which costs 0. It takes 32 bytes, so that
/// with a key it fills one cache line. Two entries lie inline; past that, all but the newest move
/// to a `PackedEntries`.
class ShortHistory {
 public:
  static constexpr std::size_t max_size = 250;

  ShortHistory() = default;
  ShortHistory(ShortHistory&& other) noexcept : head_{std::exchange(other.head_, {})} {}

  ShortHistory(const ShortHistory& other) : head_{other.head_} {
    if (!has_buffer()) return;
    head_.has_buffer = false;
    head_.older_stamp = other.stamp(0).count();
    if (other.size() > 2) use(other.packed_copy(other.size() - 1));
  }

  ShortHistory& operator=(ShortHistory other) noexcept {
    std::swap(head_, other.head_);
    return *this;
  }

  ~ShortHistory() {
    if (has_buffer()) PackedEntries::Free{}(head_.buffer);
  }

  [[nodiscard]] SLUICE_INLINE std::size_t size() const noexcept {
    return (total() != 0 ? 1 : 0) + (has_buffer() ? buffer().size() : older_cost() != 0 ? 1 : 0);
  }

  /// Always, so that expired entries go with each admission, and `size` counts the others.
  [[nodiscard]] static constexpr bool is_full() noexcept { return true; }

  [[nodiscard]] Cost total() const noexcept { return head_.total; }
  [[nodiscard]] Cost newest_cost() const noexcept { return total() - older_cost(); }
  [[nodiscard]] Duration newest_stamp() const noexcept { return head_.newest_stamp; }

  [[nodiscard]] SLUICE_INLINE RunningEntry entry(std::size_t index) const noexcept {
    if (has_buffer()) return index == buffer().size() ? newest() : buffer().at(index);
    if (index != 0 || older_cost() == 0) return newest();
    return {Duration{head_.older_stamp}, older_cost()};
  }

  [[nodiscard]] SLUICE_INLINE Duration stamp(std::size_t index) const noexcept {
    return entry(index).stamp;
  }

  [[nodiscard]] SLUICE_INLINE Cost cost_of_oldest(std::size_t count) const noexcept {
    return count == 0 ? 0 : entry(count - 1).total;
  }

  [[nodiscard]] Cost cost(std::size_t index) const noexcept {
    return cost_of_oldest(index + 1) - cost_of_oldest(index);
  }

  SLUICE_INLINE void drop_oldest(std::size_t count) noexcept {
    if (count == 0) return;
    if (count == size()) return keep(0, {Duration::min(), 0});
    const Cost cost = cost_of_oldest(count);
    if (has_buffer()) buffer().drop_oldest(count, cost);
    head_.total -= cost;
    set_older_cost(older_cost() - cost);
  }

  /// After this, one `append` cannot fail.
  SLUICE_INLINE void reserve_one() {
    if (total() == 0) return;
    if (has_buffer() ? !buffer().can_push(newest()) : older_cost() != 0) [[unlikely]] {
      grow();
    }
  }

  /// If it cannot grow it throws, and has changed nothing.
  SLUICE_INLINE void append(Duration stamp, Cost cost) {
    reserve_one();
    if (!has_buffer()) {
      head_.older_stamp = newest_stamp().count();
    } else if (total() != 0) {
      buffer().push(newest());
    }
    set_older_cost(total());
    extend_newest(stamp, cost);
  }

  void add_to_newest(Cost cost) noexcept { head_.total += cost; }

  /// Adds to the newest entry, and moves it on to `stamp`.
  void extend_newest(Duration stamp, Cost cost) noexcept {
    head_.newest_stamp = stamp;
    add_to_newest(cost);
  }

  /// Takes `amount` off one entry.
  void reduce(std::size_t index, Cost amount) noexcept {
    const std::size_t removed = cost(index) == amount ? 1 : 0;
    const std::size_t left = size() - removed;
    if (left == 0) return drop_oldest(1);
    const Duration last_stamp = index == left ? stamp(index - 1) : newest_stamp();
    for (; index + 1 < left; ++index) {
      const RunningEntry moved = entry(index + removed);
      set_older(index, {moved.stamp, moved.total - amount});
    }
    keep(left - 1, {last_stamp, total() - amount});
  }

  /// From the oldest on, an entry joins the next if `joins(cost of both, cost of all after it)`.
  template <std::predicate<Cost, Cost> Joins>
  void merge_where(Joins joins) noexcept {
    std::size_t kept = 0;
    for (std::size_t index = 0; index + 1 < size(); ++index) {
      const RunningEntry older = entry(index);
      if (joins(entry(index + 1).total - cost_of_oldest(kept), total() - older.total)) continue;
      set_older(kept++, older);
    }
    keep(kept, newest());
  }

  /// Maps every stamp. The map keeps their order, and moves none further apart.
  template <std::invocable<Duration> Map>
  void restamp(Map map) noexcept {
    if (total() == 0) return;
    head_.newest_stamp = map(newest_stamp());
    if (has_buffer()) return buffer().restamp(map);
    head_.older_stamp = map(Duration{head_.older_stamp}).count();
  }

  /// Moves earlier stamps up to `earliest`.
  void raise_stamps_to(Duration earliest) noexcept {
    restamp([&](Duration stamp) { return stamp < earliest ? earliest : stamp; });
  }

  /// After this it holds so many entries without allocating, whatever their stamps and costs.
  void reserve(std::size_t entries) {
    if (entries <= 2 || entries < size()) return;
    if (has_buffer() && buffer().is_wide() && buffer().capacity() + 1 >= entries) return;
    use(filled(PackedEntries::make_wide(entries - 1)));
  }

  [[nodiscard]] std::size_t heap_bytes() const noexcept {
    return has_buffer() ? buffer().bytes() : 0;
  }

 private:
  static constexpr std::uint64_t cost_mask = as_unsigned(max_cost);

  struct Head {
    Duration newest_stamp = Duration::min();
    Cost total = 0;
    /// Of all entries but the newest.
    std::uint64_t older_cost : 63 = 0;
    std::uint64_t has_buffer : 1 = 0;
    union {
      Duration::rep older_stamp = 0;
      PackedEntries* buffer;  // owned
    };
  };

  [[nodiscard]] bool has_buffer() const noexcept { return head_.has_buffer != 0; }
  [[nodiscard]] PackedEntries& buffer() const noexcept { return *head_.buffer; }
  [[nodiscard]] Cost older_cost() const noexcept { return static_cast<Cost>(head_.older_cost); }
  [[nodiscard]] RunningEntry newest() const noexcept { return {newest_stamp(), total()}; }

  void set_older_cost(Cost cost) noexcept { head_.older_cost = as_unsigned(cost) & cost_mask; }

  void set_older(std::size_t index, RunningEntry older) noexcept {
    if (has_buffer()) return buffer().set(index, older);
    head_.older_stamp = older.stamp.count();
    set_older_cost(older.total);
  }

  /// Leaves the first `count` of the older entries, and `last` after them.
  void keep(std::size_t count, RunningEntry last) noexcept {
    set_older_cost(cost_of_oldest(count));
    if (has_buffer()) buffer().truncate(count);
    head_.newest_stamp = last.stamp;
    head_.total = last.total;
  }

  [[nodiscard]] PackedEntries::Owner filled(PackedEntries::Owner target) const noexcept {
    for (std::size_t index = 0; index + 1 < size(); ++index) {
      target->push(entry(index));
    }
    return target;
  }

  /// The older entries, in a buffer that could take the newest too if it has the capacity.
  [[nodiscard]] PackedEntries::Owner packed_copy(std::size_t capacity) const {
    return filled(PackedEntries::make_for(capacity, stamp(0), newest()));
  }

  void use(PackedEntries::Owner entries) noexcept {
    if (has_buffer()) PackedEntries::Free{}(head_.buffer);
    head_.buffer = entries.release();
    head_.has_buffer = true;
  }

  /// The steps end at round limits, so that a key at 25, 50 or 100 calls has no room to spare.
  SLUICE_NOINLINE void grow() {
    std::size_t entries = 6;
    while (entries <= size()) {
      entries = entries < 50 ? entries * 2 + (entries == 12 ? 1 : 0) : entries + 50;
    }
    use(packed_copy(entries - 1));
  }

  Head head_;
};

}  // namespace sluice::detail
