#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <vector>

#include <sluice/algorithm/detail/history.hpp>
#include <sluice/algorithm/detail/sliding_sum.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/timeline.hpp>
#include <sluice/rate.hpp>
#include <sluice/units.hpp>

namespace sluice {

/// One entry for each admission. Exact: no span of one window ever holds more than the limit, and
/// no call is denied that would fit. Its memory follows the entries that count.
class SlidingLog {
 public:
  using State = detail::History;

  /// One admission.
  struct Entry {
    Duration time;  ///< Since the clock's epoch.
    Cost cost;

    friend constexpr bool operator==(const Entry&, const Entry&) noexcept = default;
  };

  constexpr SlidingLog(Rate rate) noexcept : rate_{rate} {}

  [[nodiscard]] constexpr Rate rate() const noexcept { return rate_; }
  [[nodiscard]] constexpr Cost capacity() const noexcept { return rate_.limit(); }
  [[nodiscard]] constexpr Duration window() const noexcept { return rate_.window(); }

  template <detail::HistoryLike H>
  SLUICE_INLINE bool try_charge(H& history, Duration now, Cost cost) const {
    if (!sum().make_room(history, now, cost)) return false;
    history.append(detail::SlidingSum::judged_at(history, now), cost);
    return true;
  }

  void charge(State& history, Duration now, Cost cost) const {
    tidy(history, now);
    history.append(detail::SlidingSum::judged_at(history, now), cost);
  }

  /// After this, one charge at `now` cannot fail.
  void reserve_one(State& history, Duration now) const {
    if (!history.is_full()) return;
    tidy(history, now);
    history.reserve_one();
  }

  bool refund(State& history, Duration now, const Refund& refund) const noexcept {
    return sum().refund(history, now, refund);
  }

  template <detail::HistoryLike H>
  [[nodiscard]] SLUICE_INLINE Cost used(const H& history, Duration now) const noexcept {
    return sum().used(history, now);
  }

  template <detail::HistoryLike H>
  [[nodiscard]] SLUICE_INLINE Duration wait(const H& history, Duration now,
                                            Cost cost) const noexcept {
    return sum().wait(history, now, cost);
  }

  /// Drops what has expired by an admission at `now`, so that `used` need not search past it.
  template <detail::HistoryLike H>
  SLUICE_INLINE void tidy(H& history, Duration now) const noexcept {
    history.drop_oldest(sum().count_expired(history, now));
  }

  void adopt(State& history, const SlidingLog& old, Duration now) const noexcept {
    old.tidy(history, now);
    if (window() >= old.window()) return;
    const Duration oldest =
        detail::earliest_open_start(window(), detail::SlidingSum::judged_at(history, now));
    history.restamp([&](Duration stamp) { return std::max(stamp, oldest); });
  }

  /// The entries that count at `now`, oldest first.
  template <std::same_as<State> H>  // a template, so that only its callers compile the vector
  [[nodiscard]] std::vector<Entry> entries(const H& history, Duration now) const {
    std::vector<Entry> result;
    for (std::size_t index = sum().count_expired(history, now); index < history.size(); ++index) {
      result.push_back({history.stamp(index), history.cost(index)});
    }
    return result;
  }

  friend constexpr bool operator==(const SlidingLog&, const SlidingLog&) noexcept = default;

 private:
  [[nodiscard]] constexpr detail::SlidingSum sum() const noexcept { return {capacity(), window()}; }

  Rate rate_;
};

}  // namespace sluice
