#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// An entry's stamp, and the cost of it and of all older entries.
struct RunningEntry {
  Duration stamp;
  Cost total;
};

/// A circular buffer of entries in one allocation, whose words follow this header.
///
/// An entry is one word where it can be: the time since `origin_` in the high bits, and a running
/// total in the low ones. The bits are divided when the buffer is made, so an entry far later or
/// larger than the first ones needs a new buffer. A *wide* buffer has two words for each entry, and
/// takes any.
class PackedEntries {
 public:
  struct Free {
    void operator()(PackedEntries* entries) const noexcept { ::operator delete(entries); }
  };
  using Owner = std::unique_ptr<PackedEntries, Free>;

  static Owner make_wide(std::size_t capacity) { return make(capacity, {}, 0); }

  /// It takes entries from `first` up to `last`, and at least twice as far in time and in cost.
  static Owner make_for(std::size_t capacity, Duration first, RunningEntry last) {
    const auto time_bits =
        static_cast<int>(std::bit_width(as_unsigned(last.stamp) - as_unsigned(first)));
    const auto total_bits = static_cast<int>(std::bit_width(as_unsigned(last.total)));
    const int spare = 64 - time_bits - total_bits;
    return make(capacity, first, spare < 2 ? 0 : total_bits + spare / 2);
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] bool is_wide() const noexcept { return total_bits_ == 0; }
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_for(capacity_, is_wide()); }

  [[nodiscard]] SLUICE_INLINE RunningEntry at(std::size_t index) const noexcept {
    if (is_wide()) {
      const std::uint64_t* pair = &words()[2 * position(index)];
      return entry_of(pair[0], pair[1]);
    }
    const std::uint64_t word = words()[position(index)];
    return entry_of(origin_ + (word >> total_bits_),
                    word & ((std::uint64_t{1} << total_bits_) - 1));
  }

  [[nodiscard]] SLUICE_INLINE bool can_push(RunningEntry entry) const noexcept {
    if (size_ == capacity_) return false;
    return is_wide() || ((as_unsigned(entry.stamp) - origin_) >> (64 - total_bits_) == 0 &&
                         (as_unsigned(entry.total) + dropped_) >> total_bits_ == 0);
  }

  SLUICE_INLINE void push(RunningEntry entry) noexcept { set(size_++, entry); }

  /// The entry is no later and no larger than one that the buffer holds.
  SLUICE_INLINE void set(std::size_t index, RunningEntry entry) noexcept {
    put(index, entry, origin_);
  }

  /// `cost` is that of the `count` entries.
  SLUICE_INLINE void drop_oldest(std::size_t count, Cost cost) noexcept {
    head_ = static_cast<std::uint16_t>(position(count));
    size_ = static_cast<std::uint16_t>(size_ - count);
    dropped_ += as_unsigned(cost);
  }

  void truncate(std::size_t size) noexcept { size_ = static_cast<std::uint16_t>(size); }

  /// The map keeps the stamps' order, and moves none further apart, so they still fit.
  template <std::invocable<Duration> Map>
  void restamp(Map map) noexcept {
    if (size_ == 0) return;
    const std::uint64_t origin = as_unsigned(map(at(0).stamp));
    for (std::size_t index = 0; index < size_; ++index) {
      put(index, {map(at(index).stamp), at(index).total}, origin);
    }
    origin_ = origin;
  }

 private:
  PackedEntries(std::size_t capacity, Duration origin, int total_bits) noexcept
      : origin_{as_unsigned(origin)},
        capacity_{static_cast<std::uint16_t>(capacity)},
        total_bits_{static_cast<std::uint16_t>(total_bits)} {}

  static constexpr std::size_t bytes_for(std::size_t capacity, bool is_wide) noexcept {
    return sizeof(PackedEntries) + capacity * sizeof(std::uint64_t) * (is_wide ? 2 : 1);
  }

  static Owner make(std::size_t capacity, Duration origin, int total_bits) {
    void* memory = ::operator new(bytes_for(capacity, total_bits == 0));
    return Owner{::new (memory) PackedEntries{capacity, origin, total_bits}};
  }

  [[nodiscard]] const std::uint64_t* words() const noexcept {
    return reinterpret_cast<const std::uint64_t*>(this + 1);
  }

  [[nodiscard]] SLUICE_INLINE std::size_t position(std::size_t index) const noexcept {
    const std::size_t unwrapped = head_ + index;
    return unwrapped < capacity_ ? unwrapped : unwrapped - capacity_;
  }

  [[nodiscard]] RunningEntry entry_of(std::uint64_t stamp, std::uint64_t total) const noexcept {
    return {Duration{static_cast<Cost>(stamp)}, static_cast<Cost>(total - dropped_)};
  }

  SLUICE_INLINE void put(std::size_t index, RunningEntry entry, std::uint64_t origin) noexcept {
    auto* target = reinterpret_cast<std::uint64_t*>(this + 1);
    const std::uint64_t total = as_unsigned(entry.total) + dropped_;
    if (is_wide()) {
      target[2 * position(index)] = as_unsigned(entry.stamp);
      target[2 * position(index) + 1] = total;
    } else {
      target[position(index)] = (as_unsigned(entry.stamp) - origin) << total_bits_ | total;
    }
  }

  std::uint64_t origin_;
  std::uint64_t dropped_ = 0;  // the running total before the oldest entry; wraps in a wide buffer
  std::uint16_t capacity_;
  std::uint16_t total_bits_;
  std::uint16_t head_ = 0;
  std::uint16_t size_ = 0;
};

}  // namespace sluice::detail
