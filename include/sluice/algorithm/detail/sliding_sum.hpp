#pragma once

#include <cstddef>

#include <sluice/algorithm/detail/history.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// How many leading indices below `size` satisfy `holds`, given that the first does and the last
/// does not. It takes O(log answer) steps, and ends in range even if `holds` contradicts itself.
template <class Predicate>
SLUICE_INLINE std::size_t count_leading(std::size_t size, Predicate holds) noexcept {
  std::size_t low = 1;
  std::size_t high = 1;
  while (high + 1 < size && holds(high)) {
    low = high + 1;
    high *= 2;
  }
  if (high >= size) high = size - 1;
  while (low < high) {
    const std::size_t middle = low + (high - low) / 2;
    if (holds(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return high;
}

/// The arithmetic of the log, the sliding window and the ring: an entry counts for `lifetime` from
/// its stamp, and what counts stays within `limit`. They differ only in how they record a charge.
struct SlidingSum {
  Cost limit;
  Duration lifetime;

  /// A reading older than the newest entry is judged at that entry's stamp.
  template <HistoryLike H>
  [[nodiscard]] SLUICE_INLINE static Duration judged_at(const H& history, Duration now) noexcept {
    return now < history.newest_stamp() ? history.newest_stamp() : now;
  }

  template <HistoryLike H>
  [[nodiscard]] SLUICE_INLINE std::size_t count_expired(const H& history,
                                                        Duration now) const noexcept {
    const Duration present = judged_at(history, now);
    const auto is_expired = [&](std::size_t index) SLUICE_INLINE_LAMBDA {
      return as_unsigned(present) - as_unsigned(history.stamp(index)) >= as_unsigned(lifetime);
    };
    if (history.size() == 0 || !is_expired(0)) return 0;
    if (is_expired(history.size() - 1)) return history.size();
    return count_leading(history.size(), is_expired);
  }

  /// Whether `cost` fits. If it does, expired entries have made way for it; else nothing changed.
  template <HistoryLike H>
  SLUICE_INLINE bool make_room(H& history, Duration now, Cost cost) const noexcept {
    const Cost room = limit - cost;
    if (history.total() <= room && !history.is_full()) return true;
    const std::size_t expired = count_expired(history, now);
    if (history.total() - history.cost_of_oldest(expired) > room) return false;
    history.drop_oldest(expired);
    return true;
  }

  template <HistoryLike H>
  [[nodiscard]] SLUICE_INLINE Cost used(const H& history, Duration now) const noexcept {
    return history.total() - history.cost_of_oldest(count_expired(history, now));
  }

  template <HistoryLike H>
  [[nodiscard]] SLUICE_INLINE Duration wait(const H& history, Duration now,
                                            Cost cost) const noexcept {
    const Cost excess = history.total() - (limit - cost);
    if (excess <= 0) return {};
    const Duration stamp = history.stamp(entry_that_frees(history, excess));
    if (has_ended(stamp, lifetime, judged_at(history, now))) return {};
    return time_left(stamp, lifetime, now);
  }

  template <HistoryLike H>
  bool refund(H& history, Duration now, const Refund& refund) const noexcept {
    if (used(history, now) <= refund.newer) return false;
    history.reduce(entry_that_frees(history, history.total() - refund.newer), refund.cost);
    return true;
  }

  /// At most two entries, whose sum falls to `room`, and to 0, when that of `history` does.
  template <HistoryLike H>
  [[nodiscard]] H abridge(const H& history, Duration now, Cost room) const {
    H result;
    Cost left = used(history, now);
    if (left > room) {
      const std::size_t index = entry_that_frees(history, history.total() - room);
      const Cost newer = history.total() - history.cost_of_oldest(index + 1);
      result.append(history.stamp(index), left - newer);
      left = newer;
    }
    if (left > 0) result.append(history.newest_stamp(), left);
    return result;
  }

  /// Calls `visit(stamp, cost)` for each entry that counts at `now`, oldest first.
  template <HistoryLike H, class Visit>
  void for_each_entry(const H& history, Duration now, Visit visit) const {
    for (std::size_t index = count_expired(history, now); index < history.size(); ++index) {
      const Cost cost = history.cost_of_oldest(index + 1) - history.cost_of_oldest(index);
      if (cost != 0) visit(history.stamp(index), cost);
    }
  }

 private:
  /// The oldest entry with whose expiry `excess` has gone. Neither end of a history costs 0.
  template <HistoryLike H>
  SLUICE_INLINE static std::size_t entry_that_frees(const H& history, Cost excess) noexcept {
    if (excess == history.total()) return history.size() - 1;
    const auto frees_too_little = [&](std::size_t index) SLUICE_INLINE_LAMBDA {
      return history.cost_of_oldest(index + 1) < excess;
    };
    if (excess == 1 || !frees_too_little(0)) return 0;
    return count_leading(history.size(), frees_too_little);
  }
};

}  // namespace sluice::detail
