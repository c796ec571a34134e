#pragma once

#include <cstddef>

#include <sluice/algorithm/detail/history.hpp>
#include <sluice/algorithm/detail/sliding_sum.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// All that `SlidingLog` and `SlidingWindow` share, which is all but how they record an admission:
/// each entry counts for one window from its stamp. `Entries` is the state's `HistoryLike`; `H` is
/// that, or the one that `Atomic` keeps in its place.
template <class Entries>
class LogCalls {
 public:
  using State = Entries;

  [[nodiscard]] constexpr Rate rate() const noexcept { return rate_; }
  [[nodiscard]] constexpr Cost capacity() const noexcept { return rate_.limit(); }
  [[nodiscard]] constexpr Duration window() const noexcept { return rate_.window(); }

  bool refund(State& history, Duration now, const Refund& refund) const noexcept {
    return sum().refund(history, now, refund);
  }

  template <HistoryLike H>
  [[nodiscard]] SLUICE_INLINE Cost used(const H& history, Duration now) const noexcept {
    return sum().used(history, now);
  }

  template <HistoryLike H>
  [[nodiscard]] SLUICE_INLINE Duration wait(const H& history, Duration now,
                                            Cost cost) const noexcept {
    return sum().wait(history, now, cost);
  }

  /// Drops what has expired by an admission at `now`, so that `used` need not search past it.
  template <HistoryLike H>
  SLUICE_INLINE void tidy(H& history, Duration now) const noexcept {
    history.drop_oldest(sum().count_expired(history, now));
  }

  void adopt(State& history, const LogCalls& old, Duration now) const noexcept {
    old.tidy(history, now);
    if (window() >= old.window()) return;
    history.raise_stamps_to(earliest_open_start(window(), SlidingSum::judged_at(history, now)));
  }

  [[nodiscard]] State abridge(const State& history, Duration now, Cost room) const {
    return sum().abridge(history, now, room);
  }

  /// Calls `visit(time, cost)` for what counts at `now`, oldest first.
  template <class Visit>
  void for_each_charge(const State& history, Duration now, Visit visit) const {
    sum().for_each_entry(history, now, visit);
  }

  static void move_back(State& history, Duration from, Duration to) noexcept {
    history.restamp([&](Duration stamp) { return moved_back(stamp, from, to); });
  }

  static Duration newest_time(const State& history) noexcept { return history.newest_stamp(); }
  static std::size_t heap_bytes(const State& history) noexcept { return history.heap_bytes(); }

 protected:
  constexpr explicit LogCalls(Rate rate) noexcept : rate_{rate} {}

  [[nodiscard]] constexpr SlidingSum sum() const noexcept { return {capacity(), window()}; }

 private:
  Rate rate_;
};

}  // namespace sluice::detail
