#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/base/atomic_word.hpp>
#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The lock-free state of the log, the sliding window and the ring.
///
///     head:  newest stamp | its sequence number, the number of entries, their total cost
///     slot:  stamp        | sequence number, running total
///
/// Entries are numbered, and entry k lies in slot k modulo the number of slots, except for the
/// newest, which lives in the head. Whoever wants to append first publishes the outgoing entry to
/// its slot, and then exchanges the head. So a head only ever refers to published slots, and those
/// do not change while it stands: an unchanged head proves all that was read through it.
///
/// Ordering: a publication releases, and comes before the exchange of the head, which releases too.
/// So who acquires a head sees its slots. Slot loads acquire, so the head is read again after them.
template <class A, class Word>
class AtomicHistory {
  static constexpr bool is_log = std::same_as<A, SlidingLog>;
  static constexpr int sequence_bits = 22;
  static constexpr int size_bits = is_log ? 21 : 10;
  static constexpr int total_bits = 64 - sequence_bits - size_bits;

  static constexpr std::uint64_t low_bits(std::uint64_t value, int count) noexcept {
    return value & ((std::uint64_t{1} << count) - 1);
  }

 public:
  static constexpr Cost max_limit = is_log ? 1 << 20 : 0x7fff'ffff;

  /// One thread's view of the history. Once the head has moved on it may read nonsense, though
  /// always within the slots, and is then thrown away.
  class View {
   public:
    SLUICE_INLINE View(const AtomicHistory& history, Bits head) noexcept
        : history_{&history}, head_{head} {}

    [[nodiscard]] std::size_t size() const noexcept {
      return static_cast<std::size_t>(low_bits(head_.high >> total_bits, size_bits));
    }
    [[nodiscard]] bool is_full() const noexcept {
      return std::same_as<A, SlidingWindow> || size() >= history_->max_entries_;
    }
    [[nodiscard]] Cost total() const noexcept {
      return static_cast<Cost>(low_bits(head_.high, total_bits));
    }
    [[nodiscard]] Duration newest_stamp() const noexcept { return to_stamp(head_.low); }

    [[nodiscard]] SLUICE_INLINE Duration stamp(std::size_t index) const noexcept {
      if (index + 1 == size()) return newest_stamp();
      if (has_appended_ && index + 2 == size()) return outgoing_stamp_;
      return to_stamp(after_oldest(index + 1).load_low());
    }

    [[nodiscard]] SLUICE_INLINE Cost cost_of_oldest(std::size_t count) const noexcept {
      if (count == 0) return 0;
      if (count == size()) return total();
      if (has_appended_ && count + 1 == size()) return total() - appended_cost_;
      // At most the limit, so the 32-bit difference is right even where the totals have wrapped.
      const std::uint32_t cost = running_total(count) - running_total(0);
      return cost;
    }

    /// There is an entry.
    [[nodiscard]] SLUICE_INLINE Cost newest_cost() const noexcept {
      return total() - cost_of_oldest(size() - 1);
    }

    SLUICE_INLINE void drop_oldest(std::size_t count) noexcept {
      head_.high -= as_unsigned(cost_of_oldest(count)) + count * one_entry;
    }

    /// At most once in a draft.
    SLUICE_INLINE void append(Duration stamp, Cost cost) noexcept {
      has_appended_ = true;
      outgoing_stamp_ = newest_stamp();
      appended_cost_ = cost;
      head_ = {as_unsigned(stamp), head_.high + one_sequence + one_entry + as_unsigned(cost)};
    }

    void add_to_newest(Cost cost) noexcept { head_.high += as_unsigned(cost); }

    void extend_newest(Duration stamp, Cost cost) noexcept {
      head_ = {as_unsigned(stamp), head_.high + as_unsigned(cost)};
    }

   private:
    friend class AtomicHistory;

    static constexpr std::uint64_t one_entry = std::uint64_t{1} << total_bits;
    static constexpr std::uint64_t one_sequence = one_entry << size_bits;

    static Duration to_stamp(std::uint64_t bits) noexcept {
      return Duration{static_cast<Cost>(bits)};
    }

    [[nodiscard]] std::uint64_t sequence() const noexcept { return head_.high / one_sequence; }

    /// The slot of the last of the `count` oldest entries; for 0, of the entry before them all.
    [[nodiscard]] const Word& after_oldest(std::size_t count) const noexcept {
      return history_->slots_[(sequence() - size() + count) & history_->slot_mask_];
    }

    [[nodiscard]] std::uint32_t running_total(std::size_t count) const noexcept {
      return static_cast<std::uint32_t>(after_oldest(count).load_high());
    }

    const AtomicHistory* history_;
    Bits head_;
    // The entry that an append displaced reaches its slot only with the commit.
    bool has_appended_ = false;
    Duration outgoing_stamp_{};
    Cost appended_cost_ = 0;
  };

  struct Draft {
    Bits origin;
    View state;
  };

  /// One slot more than there are entries, so that publishing never touches one that is in use.
  explicit AtomicHistory(const A& algorithm)
      : max_entries_{max_entries(algorithm)},
        slot_mask_{std::bit_ceil(max_entries_ + 1) - 1},
        slots_(slot_mask_ + 1) {}

  [[nodiscard]] SLUICE_INLINE Draft draft() const noexcept {
    const Bits head = head_.load();
    return {head, View{*this, head}};
  }

  [[nodiscard]] SLUICE_INLINE bool is_consistent(const Draft& draft) const noexcept {
    return still_stands(draft.origin);
  }

  [[nodiscard]] SLUICE_INLINE bool commit(const Draft& draft) noexcept {
    if (draft.state.has_appended_ && !publish(draft.origin)) return false;
    return head_.compare_exchange(draft.origin, draft.state.head_);
  }

  /// Takes a sequence number as an append does, so that no earlier head comes back.
  static void clear(Draft& draft) noexcept {
    View& view = draft.state;
    view.has_appended_ = true;
    view.head_ = {empty.low, (view.sequence() + 1) * View::one_sequence};
  }

  [[nodiscard]] std::size_t bytes() const noexcept { return (slots_.size() + 1) * sizeof(Bits); }

 private:
  static constexpr Bits empty{as_unsigned(Duration::min()), 0};

  static std::size_t max_entries(const A& algorithm) noexcept {
    if constexpr (is_log) {
      return static_cast<std::size_t>(algorithm.capacity());
    } else {
      return algorithm.max_entries();
    }
  }

  /// Every commit changes the high half, which comes back only when the sequence number wraps. The
  /// stamp has moved on by then, so two plain loads do for one wide one.
  [[nodiscard]] SLUICE_INLINE bool still_stands(Bits head) const noexcept {
    return head_.load_high() == head.high && head_.load_low() == head.low;
  }

  /// Writes the newest entry of `head` to its slot. The value depends on `head` alone, so racing
  /// threads agree on it. False means that another thread has made progress.
  [[nodiscard]] SLUICE_INLINE bool publish(Bits head) noexcept {
    const View outgoing{*this, head};
    const std::uint32_t running_total =
        outgoing.size() == 0
            ? 0
            : outgoing.running_total(0) + static_cast<std::uint32_t>(outgoing.total());
    const Bits entry{head.low, outgoing.sequence() << 32 | running_total};
    Word& slot = slots_[outgoing.sequence() & slot_mask_];
    const Bits replaced{slot.load_low(), slot.load_high()};
    if (replaced == entry) return true;
    // With the head unchanged, `replaced` is older than `entry`: an earlier lap, or a smaller total
    // of the same entry. If this thread now stalls, the slot's sequence number fails its exchange.
    return still_stands(head) && slot.compare_exchange(replaced, entry);
  }

  std::size_t max_entries_;
  std::size_t slot_mask_;
  std::vector<Word> slots_;
  alignas(cache_line) Word head_{empty};
};

}  // namespace sluice::detail
