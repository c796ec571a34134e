#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <sluice/algorithm/detail/history.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The state of a ring in 32 bytes, so that with a key it fills one cache line.
///
/// It is *packed* while that is possible: the newest bucket's stamp, the total, and one byte for
/// each older bucket. That holds any ring of up to 20 equal buckets and a limit of up to 255, and
/// the quiet keys of a larger limit. Past that it moves to a `History` on the heap, and is *wide*.
class RingState {
 public:
  RingState() = default;
  RingState(RingState&& other) noexcept : packed_{std::exchange(other.packed_, {})} {}

  RingState(const RingState& other) : packed_{other.packed_} {
    if (is_wide()) packed_.history = new History{*other.packed_.history};
  }

  RingState& operator=(RingState other) noexcept {
    std::swap(packed_, other.packed_);
    return *this;
  }

  ~RingState() {
    if (is_wide()) delete packed_.history;
  }

  /// Null while it is packed.
  [[nodiscard]] History* history() const noexcept { return is_wide() ? packed_.history : nullptr; }

  [[nodiscard]] std::size_t heap_bytes() const noexcept {
    return is_wide() ? sizeof(History) + packed_.history->heap_bytes() : 0;
  }

  /// The packed form as a mapped file stores it, so its layout must stay as it is.
  using PackedBytes = std::array<std::byte, 32>;

  /// A wide state gives those of a fresh one.
  [[nodiscard]] PackedBytes packed_bytes() const noexcept {
    return is_wide() ? PackedBytes{} : std::bit_cast<PackedBytes>(packed_);
  }

  /// Into a fresh state. False if the bytes are no packed form.
  [[nodiscard]] bool try_unpack(const PackedBytes& bytes) noexcept {
    const auto packed = std::bit_cast<Packed>(bytes);
    if (packed.size <= max_size) packed_ = packed;
    return packed.size <= max_size;
  }

 private:
  template <class State>
  friend class RingEntries;

  static constexpr std::size_t max_size = 21;
  static constexpr std::uint32_t max_total = 0xff'ffff;
  static constexpr std::uint32_t wide = 0xff;

  struct Packed {
    union {
      Duration::rep newest_stamp = 0;
      History* history;  // owned, if `size` is `wide`
    };
    /// Oldest first, and 0 past the last. The newest bucket's count is what the total leaves.
    std::array<std::uint8_t, max_size - 1> older{};
    std::uint32_t total : 24 = 0;
    /// The buckets from the oldest that counts to the newest, empty ones between them too.
    std::uint32_t size : 8 = 0;
  };

  [[nodiscard]] bool is_wide() const noexcept { return packed_.size == wide; }

  Packed packed_;
};

/// A `RingState`, which may be const, as a `HistoryLike`. `spacing` is the length of a bucket, or 0
/// where buckets differ in length; then only one entry can be packed.
template <class State>
class RingEntries {
 public:
  RingEntries(State& state, Duration spacing) noexcept : state_{state}, spacing_{spacing} {}

  [[nodiscard]] SLUICE_INLINE std::size_t size() const noexcept {
    return is_wide() ? history().size() : packed().size;
  }

  /// A packed state has no room for expired entries, so they go with each admission.
  [[nodiscard]] SLUICE_INLINE bool is_full() const noexcept {
    return !is_wide() || history().is_full();
  }

  [[nodiscard]] SLUICE_INLINE Cost total() const noexcept {
    return is_wide() ? history().total() : Cost{packed().total};
  }

  [[nodiscard]] SLUICE_INLINE Duration newest_stamp() const noexcept {
    if (is_wide()) return history().newest_stamp();
    return size() == 0 ? Duration::min() : Duration{packed().newest_stamp};
  }

  [[nodiscard]] SLUICE_INLINE Duration stamp(std::size_t index) const noexcept {
    if (is_wide()) return history().stamp(index);
    return Duration{packed().newest_stamp} - static_cast<Cost>(size() - 1 - index) * spacing_;
  }

  [[nodiscard]] SLUICE_INLINE Cost cost_of_oldest(std::size_t count) const noexcept {
    if (is_wide()) return history().cost_of_oldest(count);
    if (count == size()) return total();
    Cost sum = 0;
    for (std::size_t index = 0; index < count; ++index) {
      sum += packed().older[index];
    }
    return sum;
  }

  SLUICE_INLINE void drop_oldest(std::size_t count) noexcept {
    if (is_wide()) return history().drop_oldest(count);
    if (count != 0) drop_packed(count);
  }

  /// After this, charging `cost` to the bucket with this stamp cannot fail.
  void reserve(Duration stamp, Cost cost) {
    const bool is_new = size() == 0 || stamp > newest_stamp();
    if (!is_wide() && !(fits_total(cost) && (!is_new || gap_to(stamp) != 0))) widen(size() + 1);
    if (is_wide() && is_new) history().reserve_one();
  }

  void append(Duration stamp, Cost cost) {
    const std::size_t gap = !is_wide() && fits_total(cost) ? gap_to(stamp) : 0;
    if (gap == 0) {
      if (!is_wide()) widen(size() + 1);
      return history().append(stamp, cost);
    }
    if (size() != 0) packed().older[size() - 1] = static_cast<std::uint8_t>(newest_cost());
    packed().newest_stamp = stamp.count();
    set(total() + cost, size() + gap);
  }

  SLUICE_INLINE void add_to_newest(Cost cost) {
    if (!is_wide()) {
      if (fits_total(cost)) return set(total() + cost, size());
      widen(size());
    }
    history().add_to_newest(cost);
  }

  void reduce(std::size_t index, Cost amount) noexcept {
    if (is_wide()) return history().reduce(index, amount);
    if (index + 1 < size()) {
      packed().older[index] = static_cast<std::uint8_t>(packed().older[index] - amount);
    }
    set(total() - amount, size());
    while (size() > 1 && newest_cost() == 0) {
      packed().newest_stamp -= spacing_.count();
      packed().older[size() - 2] = 0;
      set(total(), size() - 1);
    }
    drop_packed(total() == 0 ? size() : 0);
  }

  /// Maps every stamp to a bucket of this new spacing. The map keeps their order.
  template <class Map>
  void restamp(Duration spacing, Map map) noexcept {
    if (is_wide()) return history().restamp(map);
    RingState moved;
    RingEntries target{moved, spacing};
    if (!try_quietly([&] { copy_to(target, map); })) {
      // With no memory to widen in, all usage goes to the newest bucket, which frees nothing early.
      moved = {};
      target.append(map(newest_stamp()), total());
    }
    state_ = std::move(moved);
  }

  /// Makes the state wide, with room for this many entries.
  SLUICE_NOINLINE void widen(std::size_t entries) {
    if (is_wide()) return history().reserve(entries);
    auto wide = std::make_unique<History>();
    wide->reserve(entries);
    copy_to(*wide, [](Duration same) { return same; });
    packed().history = wide.release();
    packed().size = RingState::wide;
  }

 private:
  [[nodiscard]] bool is_wide() const noexcept { return state_.is_wide(); }
  [[nodiscard]] auto& packed() const noexcept { return state_.packed_; }
  [[nodiscard]] History& history() const noexcept { return *packed().history; }

  [[nodiscard]] SLUICE_INLINE bool fits_total(Cost cost) const noexcept {
    return total() + cost <= RingState::max_total;
  }

  [[nodiscard]] Cost newest_cost() const noexcept {
    std::uint16_t sum = 0;  // of all the bytes, since a loop of fixed length is vectorized
    for (const std::uint8_t count : packed().older) {
      sum = static_cast<std::uint16_t>(sum + count);
    }
    return total() - sum;
  }

  /// How many buckets a new one with this stamp adds; 0 if it cannot be packed.
  [[nodiscard]] std::size_t gap_to(Duration stamp) const noexcept {
    if (size() == 0) return 1;
    if (spacing_.count() == 0 || newest_cost() > 0xff) return 0;
    const std::uint64_t distance = as_unsigned(stamp) - as_unsigned(newest_stamp());
    const std::uint64_t gap = distance / as_unsigned(spacing_);
    // Stamps saturate at the ends of time, and are then not a whole number of buckets apart.
    const bool fits = distance % as_unsigned(spacing_) == 0 && gap <= RingState::max_size - size();
    return fits ? static_cast<std::size_t>(gap) : 0;
  }

  void set(Cost new_total, std::size_t new_size) const noexcept {
    packed().total = static_cast<std::uint32_t>(new_total) & RingState::max_total;
    packed().size = static_cast<std::uint8_t>(new_size);
  }

  /// Also drops the empty buckets that follow, so that the oldest never costs 0.
  void drop_packed(std::size_t count) const noexcept {
    auto& older = packed().older;
    const Cost cost = cost_of_oldest(count);
    while (count + 1 < size() && older[count] == 0) {
      ++count;
    }
    for (std::size_t index = 0; index < older.size(); ++index) {
      older[index] = index + count < older.size() ? older[index + count] : std::uint8_t{0};
    }
    set(total() - cost, size() - count);
  }

  template <class Target, class Map>
  void copy_to(Target& target, Map map) const {
    for (std::size_t index = 0; index < size(); ++index) {
      const Cost cost = index + 1 == size() ? newest_cost() : packed().older[index];
      if (cost == 0) continue;
      const Duration mapped = map(stamp(index));
      if (target.size() != 0 && mapped == target.newest_stamp()) {
        target.add_to_newest(cost);
      } else {
        target.append(mapped, cost);
      }
    }
  }

  State& state_;
  Duration spacing_;
};

}  // namespace sluice::detail
