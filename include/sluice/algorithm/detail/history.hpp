#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <sluice/base/compiler.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/base/fenwick.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Costs with their stamps, oldest first. Entries that have expired stay until their room is
/// needed. The log has `History`, the sliding window `ShortHistory`, the ring `RingEntries`, and
/// `Atomic` has its own.
template <class H>
concept HistoryLike = requires(H& history, std::size_t count, Duration stamp, Cost cost) {
  { history.size() } -> std::same_as<std::size_t>;
  { history.is_full() } -> std::same_as<bool>;
  { history.total() } -> std::same_as<Cost>;
  { history.cost_of_oldest(count) } -> std::same_as<Cost>;
  { history.stamp(count) } -> std::same_as<Duration>;
  { history.newest_stamp() } -> std::same_as<Duration>;
  history.drop_oldest(count);
  history.append(stamp, cost);
  history.add_to_newest(cost);
};

/// The newest entry is inline, so a history of one entry allocates nothing. The older ones lie in a
/// circular buffer with running totals, so any stretch of them is summed by one subtraction.
///
/// A refund lowers the running totals from its entry on. Near the newest entry they are rewritten.
/// Further back the refund goes into a Fenwick tree of corrections, and an entry that it empties
/// stays, with a cost of 0, until it reaches either end or the buffer is next replaced.
class History {
 public:
  History() = default;
  History(History&& other) noexcept { swap(other); }
  History(const History& other) : History{other, other.size()} {}
  ~History() = default;

  History& operator=(History other) noexcept {
    swap(other);
    return *this;
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool is_full() const noexcept { return size_ > capacity_; }
  [[nodiscard]] bool is_large() const noexcept { return capacity_ > 64; }
  [[nodiscard]] Cost total() const noexcept { return total_; }
  [[nodiscard]] Duration newest_stamp() const noexcept { return newest_stamp_; }

  [[nodiscard]] Duration stamp(std::size_t index) const noexcept {
    return index + 1 == size_ ? newest_stamp_ : older(index).stamp;
  }

  [[nodiscard]] Cost cost_of_oldest(std::size_t count) const noexcept {
    if (count == size_) return total_;
    if (count == 0) return 0;
    return static_cast<Cost>(older(count - 1).running_total - correction(count - 1) - dropped_);
  }

  [[nodiscard]] Cost cost(std::size_t index) const noexcept {
    return cost_of_oldest(index + 1) - cost_of_oldest(index);
  }

  SLUICE_INLINE void drop_oldest(std::size_t count) noexcept {
    remove_oldest(count);
    if (corrections_) [[unlikely]] {
      remove_empty_ends();
    }
  }

  /// After this, one `append` cannot fail.
  SLUICE_INLINE void reserve_one() {
    if (is_full()) [[unlikely]] {
      grow();
    }
  }

  /// If it cannot grow it throws, and has changed nothing.
  SLUICE_INLINE void append(Duration stamp, Cost cost) {
    reserve_one();
    push(stamp, cost);
  }

  void add_to_newest(Cost cost) noexcept { total_ += cost; }

  /// `drop_oldest(1)` and `append` in one step, if that leaves the total as it is. There are at
  /// least two entries.
  [[nodiscard]] SLUICE_INLINE bool try_replace_oldest(Duration stamp, Cost cost) noexcept {
    const std::uint64_t dropped = slots_[head_].running_total;
    if (dropped - dropped_ != as_unsigned(cost) || corrections_) return false;
    const Slot outgoing{std::exchange(newest_stamp_, stamp), dropped_ + as_unsigned(total_)};
    const std::size_t last = position(size_ - 1);
    if (++head_ == capacity_) [[unlikely]] {
      head_ = 0;
    }
    dropped_ = dropped;
    slots_[last] = outgoing;
    return true;
  }

  /// There are at least two entries.
  [[nodiscard]] Duration oldest_stamp() const noexcept { return slots_[head_].stamp; }

  /// Drops all entries, and keeps the buffer.
  void clear() noexcept {
    drop_oldest(size_);
    newest_stamp_ = Duration::min();
  }

  /// Takes `amount` off one entry.
  void reduce(std::size_t index, Cost amount) noexcept {
    if (size_ - index > longest_rewrite && !corrections_) {
      try_quietly([&] { corrections_ = Array<Correction>{new Correction[capacity_]}; });
    }
    if (corrections_) {
      if (index + 1 < size_) correct_from(position(index), as_unsigned(amount));
      total_ -= amount;
      return remove_empty_ends();
    }
    const std::size_t removed = cost(index) == amount ? 1 : 0;
    if (removed != 0 && index + 1 == size_ && index > 0) newest_stamp_ = older(index - 1).stamp;
    size_ -= removed;
    total_ -= amount;
    for (; index + 1 < size_; ++index) {
      const Slot slot = older(index + removed);
      older(index) = {slot.stamp, slot.running_total - as_unsigned(amount)};
    }
  }

  /// Maps every stamp. The map keeps their order.
  template <std::invocable<Duration> Map>
  void restamp(Map map) noexcept {
    for (std::size_t index = 0; index + 1 < size_; ++index) {
      older(index).stamp = map(older(index).stamp);
    }
    newest_stamp_ = size_ == 0 ? Duration::min() : map(newest_stamp_);
  }

  /// Moves earlier stamps up to `earliest`. It visits only those.
  void raise_stamps_to(Duration earliest) noexcept {
    for (std::size_t index = 0; index < size_ && stamp(index) < earliest; ++index) {
      (index + 1 == size_ ? newest_stamp_ : older(index).stamp) = earliest;
    }
  }

  /// Makes room for this many entries in all.
  void reserve(std::size_t entries) {
    if (entries > capacity_ + 1) *this = History{*this, entries};
  }

  /// Call it after each append. It frees most of a buffer that has been nearly empty for some
  /// seconds. Any sooner, and traffic that comes in bursts would pay for growing it again each
  /// time.
  SLUICE_INLINE void shrink_if_sparse() noexcept {
    if (size_ >= capacity_ / 8) {
      last_dense_ = newest_stamp_;
    } else if (has_ended(last_dense_, std::chrono::seconds{5}, newest_stamp_)) [[unlikely]] {
      shrink();
    }
  }

  [[nodiscard]] std::size_t heap_bytes() const noexcept {
    return capacity_ * (sizeof(Slot) + (corrections_ ? sizeof(Correction) : 0));
  }

 private:
  struct Slot {
    Duration stamp;
    std::uint64_t running_total;  // wraps; only differences are used
  };

  struct Correction {
    std::uint64_t refunded = 0;
  };

  template <class T>
  using Array = std::unique_ptr<T[]>;  // NOLINT(*-avoid-c-arrays): a third of a vector's size

  static constexpr std::size_t longest_rewrite = 1024;

  /// A copy with room for `entries`, without corrections and without the entries that cost 0.
  History(const History& other, std::size_t entries)
      : slots_{entries > 1 ? new Slot[entries - 1] : nullptr},
        capacity_{entries > 1 ? entries - 1 : 0} {
    for (std::size_t index = 0; index < other.size(); ++index) {
      if (const Cost cost = other.cost(index); cost != 0) push(other.stamp(index), cost);
    }
  }

  SLUICE_NOINLINE void grow() {
    std::size_t entries = size_;
    for (std::size_t index = 0; corrections_ && index < size_; ++index) {
      if (cost(index) == 0) --entries;
    }
    *this = History{*this, 2 * entries + 1};
  }

  SLUICE_NOINLINE void shrink() noexcept {
    try_quietly([&] { *this = History{*this, 2 * size_}; });
  }

  SLUICE_INLINE void push(Duration stamp, Cost cost) noexcept {
    if (size_ > 0) {
      older(size_ - 1) = {newest_stamp_, dropped_ + as_unsigned(total_) + correction(size_ - 1)};
    }
    ++size_;
    newest_stamp_ = stamp;
    total_ += cost;
  }

  SLUICE_INLINE void remove_oldest(std::size_t count) noexcept {
    const Cost cost = cost_of_oldest(count);
    dropped_ += as_unsigned(cost);
    total_ -= cost;
    size_ -= count;
    head_ = size_ == 0 ? 0 : position(count);
  }

  SLUICE_NOINLINE void remove_empty_ends() noexcept {
    for (; size_ > 1 && cost(size_ - 1) == 0; --size_) {
      newest_stamp_ = older(size_ - 2).stamp;
    }
    while (size_ > 0 && cost(0) == 0) {
      remove_oldest(1);
    }
    if (size_ == 0) corrections_.reset();
  }

  [[nodiscard]] FenwickColumn<Correction, std::uint64_t> refunded() const noexcept {
    return {corrections_.get(), capacity_, &Correction::refunded};
  }

  /// How much too high the running total in an entry's slot is.
  [[nodiscard]] SLUICE_INLINE std::uint64_t correction(std::size_t index) const noexcept {
    if (!corrections_) [[likely]] {
      return 0;
    }
    return refunded().at(position(index));
  }

  /// Corrects the slots from `first` round to just before the oldest entry's.
  void correct_from(std::size_t first, std::uint64_t amount) const noexcept {
    refunded().add_from(first, amount);
    refunded().subtract_from(head_, amount);
    if (first >= head_) refunded().add_from(0, amount);
  }

  void swap(History& other) noexcept {
    std::swap(newest_stamp_, other.newest_stamp_);
    std::swap(total_, other.total_);
    std::swap(dropped_, other.dropped_);
    std::swap(slots_, other.slots_);
    std::swap(capacity_, other.capacity_);
    std::swap(head_, other.head_);
    std::swap(size_, other.size_);
    std::swap(corrections_, other.corrections_);
    std::swap(last_dense_, other.last_dense_);
  }

  [[nodiscard]] std::size_t position(std::size_t index) const noexcept {
    const std::size_t unwrapped = head_ + index;
    return unwrapped < capacity_ ? unwrapped : unwrapped - capacity_;
  }

  [[nodiscard]] Slot& older(std::size_t index) const noexcept { return slots_[position(index)]; }

  Duration newest_stamp_ = Duration::min();
  Cost total_ = 0;
  std::uint64_t dropped_ = 0;  // the running total before the oldest entry
  Array<Slot> slots_;
  std::size_t capacity_ = 0;
  std::size_t head_ = 0;
  std::size_t size_ = 0;
  Array<Correction> corrections_;  // one for each slot; null until a refund far back
  Duration last_dense_ = Duration::min();
};

}  // namespace sluice::detail
