#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <sluice/algorithm/detail/short_history.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/mapped/detail/entry_bytes.hpp>
#include <sluice/types/units.hpp>

// A sliding window's state as words: the number of entries, and then one word for each, with the
// time since the entry before it in the high bits and its cost in the low ones. For the first
// entry, and for one that does not fit, that word is 0, and its time and its cost follow.
namespace sluice::detail {

inline constexpr int window_cost_bits = 20;
inline constexpr int window_gap_bits = 64 - window_cost_bits;

inline std::size_t room_for_window(const SlidingWindow& rule) noexcept {
  const std::uint64_t entries = std::min(rule.max_entries(), ShortHistory::max_size);
  const std::uint64_t written_out = 1 + (as_unsigned(rule.window()) >> window_gap_bits) +
                                    (as_unsigned(rule.capacity()) >> window_cost_bits);
  return static_cast<std::size_t>(sizeof(std::uint64_t) *
                                  (1 + entries + 2 * std::min(entries, written_out)));
}

inline void save_window(EntryBytes& entry, const ShortHistory& history) {
  const std::size_t size = history.size();
  entry.append(std::uint64_t{size});
  RunningEntry before{};
  for (std::size_t index = 0; index < size; ++index) {
    const RunningEntry next = history.entry(index);
    const std::uint64_t gap = as_unsigned(next.stamp) - as_unsigned(before.stamp);
    const std::uint64_t cost = as_unsigned(next.total - before.total);
    if (index != 0 && gap >> window_gap_bits == 0 && cost >> window_cost_bits == 0) {
      entry.append(gap << window_cost_bits | cost);
    } else {
      entry.append(std::array<std::uint64_t, 3>{0, as_unsigned(next.stamp), cost});
    }
    before = next;
  }
}

inline void load_window(EntryReader& reader, ShortHistory& history) {
  const std::size_t size = reader.next_count<std::uint64_t>();
  if (size > ShortHistory::max_size) refuse_entry();
  if (size > 2) history.reserve(size + 1);  // so that the call's own charge need not move them
  std::uint64_t stamp = 0;
  for (std::size_t index = 0; index < size; ++index) {
    const auto word = reader.next<std::uint64_t>();
    stamp = word != 0 ? stamp + (word >> window_cost_bits) : reader.next<std::uint64_t>();
    const Cost cost = word != 0 ? static_cast<Cost>(word % (std::uint64_t{1} << window_cost_bits))
                                : reader.next<Cost>();
    if (cost <= 0 || cost > max_usage - history.total()) refuse_entry();
    history.append(Duration{static_cast<Cost>(stamp)}, cost);
  }
}

}  // namespace sluice::detail
