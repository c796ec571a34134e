#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <sluice/algorithm/detail/batch.hpp>
#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/detail/log_calls.hpp>
#include <sluice/algorithm/detail/short_history.hpp>
#include <sluice/algorithm/detail/sliding_sum.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// The default algorithm: a `SlidingLog` with a bound on its entries.
///
/// - No span of one window ever holds more than the limit.
/// - As long as at most 100 admissions count at once, it decides exactly as the log does.
/// - Past that, neighbours share an entry of at most 1% of the limit, which is freed with the last
///   of them. Only the oldest entry can hold anything that has expired, so a call is denied only if
///   it would have left less than 1% of the limit.
class SlidingWindow : public detail::LogCalls<detail::ShortHistory> {
 public:
  struct Identity : detail::MadeFromRate<SlidingWindow> {
    static constexpr std::uint8_t stored_number = 7;
    static constexpr std::array<std::string_view, 1> names{"sliding_window"};
  };

  constexpr SlidingWindow(Rate rate) noexcept : LogCalls{rate}, most_shared_{rate.limit() / 100} {}

  /// The most entries that admissions alone can make. After the exact ones, any two neighbours hold
  /// more than a hundredth of the limit.
  [[nodiscard]] constexpr std::size_t max_entries() const noexcept {
    return static_cast<std::size_t>(std::min<Cost>(capacity(), exact_entries + 200));
  }

  template <detail::HistoryLike H>
  SLUICE_INLINE bool try_charge(H& history, Duration now, Cost cost) const {
    if (!sum().make_room(history, now, cost)) return false;
    record(history, now, cost);
    return true;
  }

  void charge(State& history, Duration now, Cost cost) const {
    tidy(history, now);
    record(history, now, cost);
  }

  /// After this, one charge of `cost` at `now` cannot fail.
  void reserve_one(State& history, Duration now, Cost cost) const {
    tidy(history, now);
    if (joins_newest(history, now, cost)) return;
    make_room_for_entry(history);
    history.reserve_one();
  }

  /// After an admission at `now`: the further calls that would only add to the newest entry. They
  /// do so until it is full, or until so many entries have expired that the next call gets its own.
  /// The result has no room where that would be under `least_room`.
  [[nodiscard]] SLUICE_INLINE detail::Batch batch(const State& history, Duration now,
                                                  Cost least_room) const noexcept {
    if (most_shared_ <= least_room) return {};
    const Cost room = std::min(most_shared_ - history.newest_cost(), capacity() - history.total());
    if (room < least_room || history.size() < exact_entries || history.newest_stamp() != now)
      return {};
    return {room, detail::saturating_add(history.stamp(history.size() - exact_entries), window())};
  }

  /// Allocates now all that admissions can need, so that no call has to.
  void prepare(State& history) const { history.reserve(std::min(max_entries(), State::max_size)); }

  friend constexpr bool operator==(const SlidingWindow& a, const SlidingWindow& b) noexcept {
    return a.rate() == b.rate();
  }

 private:
  static constexpr std::size_t exact_entries = 100;

  /// The history holds no entry that has expired.
  template <detail::HistoryLike H>
  [[nodiscard]] SLUICE_INLINE bool joins_newest(const H& history, Duration now,
                                                Cost cost) const noexcept {
    if (history.size() >= exact_entries && history.newest_cost() + cost <= most_shared_)
      return true;
    return now <= history.newest_stamp() && history.size() != 0;
  }

  template <detail::HistoryLike H>
  SLUICE_INLINE void record(H& history, Duration now, Cost cost) const {
    if (joins_newest(history, now, cost)) {
      return history.extend_newest(detail::SlidingSum::judged_at(history, now), cost);
    }
    if constexpr (std::same_as<H, State>) make_room_for_entry(history);
    history.append(now, cost);
  }

  SLUICE_INLINE void make_room_for_entry(State& history) const noexcept {
    if (history.size() == State::max_size) [[unlikely]] {
      merge_neighbours(history);
    }
  }

  /// Leaves at most 201 entries, even after refunds have left many small ones, or `charge` has gone
  /// far past the limit. An entry whose newer ones alone pass the limit decides no verdict.
  SLUICE_NOINLINE void merge_neighbours(State& history) const noexcept {
    history.merge_where(
        [&](Cost both, Cost newer) { return both <= most_shared_ || newer > capacity(); });
  }

  Cost most_shared_;
};

}  // namespace sluice
