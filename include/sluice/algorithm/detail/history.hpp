#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The state of the log and of the ring: costs with their stamps, oldest first. Entries that have
/// expired stay until their room is needed. `History` is the one for locks; `Atomic` has its own.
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
class History {
 public:
  History() = default;
  History(History&& other) noexcept { swap(other); }
  ~History() = default;

  History(const History& other) {
    reserve(other.size());
    for (std::size_t index = 0; index < other.size(); ++index) {
      append(other.stamp(index), other.cost(index));
    }
  }

  History& operator=(History other) noexcept {
    swap(other);
    return *this;
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool is_full() const noexcept { return size_ > capacity_; }
  [[nodiscard]] Cost total() const noexcept { return total_; }
  [[nodiscard]] Duration newest_stamp() const noexcept { return newest_stamp_; }

  [[nodiscard]] Duration stamp(std::size_t index) const noexcept {
    return index + 1 == size_ ? newest_stamp_ : older(index).stamp;
  }

  [[nodiscard]] Cost cost_of_oldest(std::size_t count) const noexcept {
    if (count == size_) return total_;
    return count == 0 ? 0 : static_cast<Cost>(older(count - 1).running_total - dropped_);
  }

  [[nodiscard]] Cost cost(std::size_t index) const noexcept {
    return cost_of_oldest(index + 1) - cost_of_oldest(index);
  }

  void drop_oldest(std::size_t count) noexcept {
    const Cost cost = cost_of_oldest(count);
    dropped_ += as_unsigned(cost);
    total_ -= cost;
    size_ -= count;
    head_ = size_ == 0 ? 0 : position(count);
  }

  /// After this, one `append` cannot fail.
  SLUICE_INLINE void reserve_one() {
    if (is_full()) [[unlikely]] {
      reserve(2 * size_ + 1);
    }
  }

  /// If it cannot grow it throws, and has changed nothing.
  SLUICE_INLINE void append(Duration stamp, Cost cost) {
    if (size_ > 0) {
      reserve_one();
      older(size_ - 1) = {newest_stamp_, dropped_ + as_unsigned(total_)};
    }
    ++size_;
    newest_stamp_ = stamp;
    total_ += cost;
  }

  void add_to_newest(Cost cost) noexcept { total_ += cost; }

  /// Takes from one entry, and removes it if nothing is left. It rewrites the newer ones.
  void reduce(std::size_t index, Cost amount) noexcept {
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

  /// Makes room for this many entries in all.
  SLUICE_NOINLINE void reserve(std::size_t entries) {
    if (entries <= capacity_ + 1) return;
    Buffer grown{new Slot[entries - 1]};
    for (std::size_t index = 0; index + 1 < size_; ++index) {
      grown[index] = older(index);
    }
    slots_ = std::move(grown);
    capacity_ = entries - 1;
    head_ = 0;
  }

  [[nodiscard]] std::size_t heap_bytes() const noexcept { return capacity_ * sizeof(Slot); }

 private:
  struct Slot {
    Duration stamp;
    std::uint64_t running_total;  // wraps; only differences are used
  };
  using Buffer = std::unique_ptr<Slot[]>;  // NOLINT(*-avoid-c-arrays): half a vector's size

  void swap(History& other) noexcept {
    std::swap(newest_stamp_, other.newest_stamp_);
    std::swap(total_, other.total_);
    std::swap(dropped_, other.dropped_);
    std::swap(slots_, other.slots_);
    std::swap(capacity_, other.capacity_);
    std::swap(head_, other.head_);
    std::swap(size_, other.size_);
  }

  [[nodiscard]] std::size_t position(std::size_t index) const noexcept {
    const std::size_t unwrapped = head_ + index;
    return unwrapped < capacity_ ? unwrapped : unwrapped - capacity_;
  }

  [[nodiscard]] Slot& older(std::size_t index) const noexcept { return slots_[position(index)]; }

  Duration newest_stamp_ = Duration::min();
  Cost total_ = 0;
  std::uint64_t dropped_ = 0;  // the running total before the oldest entry
  Buffer slots_;
  std::size_t capacity_ = 0;
  std::size_t head_ = 0;
  std::size_t size_ = 0;
};

}  // namespace sluice::detail
