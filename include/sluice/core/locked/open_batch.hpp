#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include <sluice/algorithm/detail/batch.hpp>
#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/lock/atomic_of.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The `Batch` of a locked limit, which admissions join with one compare-and-swap and no lock.
///
/// The lock's holder opens it, and closes it before anything else looks at the state. One word has
/// the room that is left, the low bits of the newest admission's time, and the batch's serial
/// number. A closed word has no room. A thread that stalls could take a later batch for its own
/// only after a multiple of 4,096 batches, with the same room, and the same time to the nanosecond.
template <class L>
class OpenBatch {
 public:
  struct Admitted {
    Cost cost;
    Duration newest;
  };

  /// False if the call has to take the lock. A reading before the newest admission's counts from
  /// that one, as it does in the state.
  template <class ReadClock>
  [[nodiscard]] SLUICE_INLINE bool try_join(Cost cost, ReadClock read_clock) {
    if (end_.load(std::memory_order_relaxed) == closed) return false;
    const Duration reading = read_clock();
    // Acquire pairs with the release in `open`, so the end is this batch's or a later one's.
    for (std::uint64_t word = word_.load(std::memory_order_acquire);;) {
      // A reading long before the end may be of a clock that was set back.
      const Duration end = end_.load(std::memory_order_relaxed);
      const std::uint64_t early = elapsed(reading, end);
      if (early == 0 || early > field_mask || room_of(word) < as_unsigned(cost)) return false;
      const Duration newest = std::max(reading, newest_of(word, end));
      const std::uint64_t next = with_newest(word, newest) - as_unsigned(cost);
      // Release pairs with the acquire in `close`: if this succeeds, the end was not a later one's.
      if (word_.compare_exchange_weak(word, next, std::memory_order_acq_rel,
                                      std::memory_order_acquire)) {
        return true;
      }
    }
  }

  // The rest is called under the lock.

  [[nodiscard]] bool is_open() const noexcept { return room_ != 0; }

  /// A batch costs the call that closes it about three calls' time, so it must have room for many.
  /// `find(least_room)` returns such a batch, or one without room.
  template <class Find>
  SLUICE_INLINE void open_if_worth_it(Cost cost, Duration now, Find find) noexcept {
    if (openings_to_skip_ > 0) return void(--openings_to_skip_);
    if (cost > most_room / least_calls) return;
    if (const Batch batch = find(least_calls * cost); batch.room != 0) open(batch, now);
  }

  SLUICE_NOINLINE void open(const Batch& batch, Duration now) noexcept {
    room_ = std::min(batch.room, most_room);
    end_.store(std::min(batch.end, saturating_add(now, Duration{longest})),
               std::memory_order_relaxed);
    word_.store(with_newest(++serial_ << 2 * field_bits | as_unsigned(room_), now),
                std::memory_order_release);
  }

  [[nodiscard]] Admitted close() noexcept {
    const std::uint64_t word = word_.exchange(0, std::memory_order_acquire);
    const Duration end = end_.load(std::memory_order_relaxed);
    end_.store(closed, std::memory_order_relaxed);
    const Cost cost = std::exchange(room_, 0) - static_cast<Cost>(room_of(word));
    // Where other calls come between the admissions, each batch would be opened in vain.
    idle_batches_ = cost == 0 ? idle_batches_ + 1 : 0;
    if (idle_batches_ >= 4) openings_to_skip_ = 32;
    return {cost, newest_of(word, end)};
  }

 private:
  /// A batch lasts at most 67 ms. The serial number has the 12 bits that are left.
  static constexpr int field_bits = 26;
  static constexpr std::uint64_t field_mask = (std::uint64_t{1} << field_bits) - 1;
  static constexpr auto most_room = static_cast<Cost>(field_mask);
  static constexpr auto longest = static_cast<Cost>(field_mask);
  static constexpr Cost least_calls = 16;
  static constexpr Duration closed = Duration::min();

  static constexpr std::uint64_t room_of(std::uint64_t word) noexcept { return word & field_mask; }

  /// It lies within `field_mask` before the end, so its low bits tell it.
  static constexpr Duration newest_of(std::uint64_t word, Duration end) noexcept {
    const std::uint64_t early = (as_unsigned(end) - (word >> field_bits)) & field_mask;
    return Duration{static_cast<Cost>(as_unsigned(end) - early)};
  }

  static constexpr std::uint64_t with_newest(std::uint64_t word, Duration newest) noexcept {
    return (word & ~(field_mask << field_bits)) | (as_unsigned(newest) & field_mask) << field_bits;
  }

  /// Apart from the word, so that every core can keep its copy.
  alignas(cache_line) AtomicOf<L, Duration> end_{closed};
  alignas(cache_line) AtomicOf<L, std::uint64_t> word_{0};
  /// What the open batch began with.
  Cost room_ = 0;
  std::uint64_t serial_ = 0;
  /// How many in a row nobody has joined.
  unsigned idle_batches_ = 0;
  unsigned openings_to_skip_ = 0;
};

/// In its place where the algorithm has no batches, or no call can bypass the lock.
struct NoBatch {};

}  // namespace sluice::detail
