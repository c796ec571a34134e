#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <sluice/algorithm/detail/history.hpp>
#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/detail/ring_state.hpp>
#include <sluice/algorithm/detail/sliding_sum.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/base/wide.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

struct RingWindowOptions {
  /// How many buckets make a window: 1 to 1,000. More are closer to the log, and larger.
  std::int64_t buckets = AnyAlgorithmOptions{}.buckets;
  /// Never admit more than the limit in any window, at the price of freeing quota up to one bucket
  /// late. Otherwise it is freed up to one bucket early.
  bool strict = false;

  friend constexpr bool operator==(const RingWindowOptions&,
                                   const RingWindowOptions&) noexcept = default;
};

/// A window that slides bucket by bucket: nearly as exact as the log, in bounded memory.
///
/// Bucket edges repeat with the window. So a ring is a log with one entry for each bucket in use,
/// stamped with that bucket's first nanosecond (strict: its last), and a denial needs no division.
class RingWindow {
 public:
  using Options = RingWindowOptions;
  using State = detail::RingState;

  static constexpr std::int64_t max_buckets = 1000;

  struct Identity {
    static constexpr std::uint8_t stored_number = 3;
    static constexpr std::array<std::string_view, 2> names{"ring_window", "ring_window_strict"};

    static constexpr RingWindow make(std::string_view name, Rate rate,
                                     const AnyAlgorithmOptions& options) {
      return {rate, {options.buckets, name == names[1]}};
    }
    static constexpr detail::StoredOptions stored_options(const RingWindow& rule) {
      return {.count = rule.options().buckets, .flag = rule.options().strict};
    }
    static constexpr RingWindow restore(Rate rate, const detail::StoredOptions& stored) {
      return {rate, {stored.count, stored.flag}};
    }
    static constexpr std::string_view name(const RingWindow& rule) {
      return names[rule.options().strict ? 1 : 0];
    }
  };

  constexpr RingWindow(Rate rate, Options options = {}) : rate_{rate}, options_{options} {
    detail::Range<Cost>{"the number of buckets", 1, max_buckets}.require(options.buckets);
    lifetime_ = window() + Duration{options.strict ? 1 : 0};
    surely_same_bucket_ = options.strict ? Duration{1} : window() / options.buckets;
    if (window().count() % options.buckets == 0) spacing_ = window() / options.buckets;
  }

  [[nodiscard]] constexpr Rate rate() const noexcept { return rate_; }
  [[nodiscard]] constexpr Options options() const noexcept { return options_; }
  [[nodiscard]] constexpr Cost capacity() const noexcept { return rate_.limit(); }
  [[nodiscard]] constexpr Duration window() const noexcept { return rate_.window(); }

  /// A history with room for this many entries never has to grow. It is one more than can count, so
  /// that a busy ring is not full.
  [[nodiscard]] constexpr std::size_t max_entries() const noexcept {
    const Cost entries = options_.buckets + (options_.strict ? 2 : 1);
    return static_cast<std::size_t>(entries < capacity() ? entries : capacity());
  }

  // `S` is `State`, or the state that `Atomic` keeps in its place.
  template <class S>
  SLUICE_INLINE bool try_charge(S& state, Duration now, Cost cost) const {
    if constexpr (std::same_as<S, State>) {
      // Asking once for the form spares each step below the question.
      if (detail::History* wide = state.history()) return try_charge(*wide, now, cost);
    }
    auto&& history = entries(state);
    if (!sum().make_room(history, now, cost)) return false;
    record(history, now, cost);
    return true;
  }

  void charge(State& state, Duration now, Cost cost) const {
    tidy(state, now);
    auto history = entries(state);
    record(history, now, cost);
  }

  void reserve_one(State& state, Duration now, Cost cost) const {
    tidy(state, now);
    entries(state).reserve(stamp_of(detail::SlidingSum::judged_at(entries(state), now)), cost);
  }

  bool refund(State& state, Duration now, const Refund& refund) const noexcept {
    auto history = entries(state);
    return sum().refund(history, now, refund);
  }

  template <class S>
  [[nodiscard]] SLUICE_INLINE Cost used(const S& state, Duration now) const noexcept {
    return sum().used(entries(state), now);
  }

  template <class S>
  [[nodiscard]] SLUICE_INLINE Duration wait(const S& state, Duration now,
                                            Cost cost) const noexcept {
    return sum().wait(entries(state), now, cost);
  }

  /// Drops what has expired by an admission at `now`, so that `used` need not search past it.
  template <class S>
  SLUICE_INLINE void tidy(S& state, Duration now) const noexcept {
    entries(state).drop_oldest(sum().count_expired(entries(state), now));
  }

  /// On other buckets, an entry is taken to be as late as it can have been, so none is freed early.
  template <std::same_as<State> S>  // a template, so that only its callers compile it
  void adopt(S& state, const RingWindow& old, Duration now) const noexcept {
    old.tidy(state, now);
    if (window() == old.window() && options_ == old.options_) return;
    const Duration present = std::max(now, old.bucket_of(entries(state).newest_stamp()).first);
    const Duration oldest = detail::earliest_open_start(lifetime_, bucket_of(present).last);
    old.entries(state).restamp(spacing_, [&](Duration stamp) {
      return std::max(stamp_of(std::min(old.bucket_of(stamp).last, present)), oldest);
    });
  }

  /// As in `adopt`, an entry is taken to be as late as it can have been.
  template <std::same_as<State> S>
  void move_back(S& state, Duration from, Duration to) const noexcept {
    tidy(state, from);
    entries(state).restamp(spacing_, [&](Duration stamp) {
      const Bucket bucket = bucket_of(stamp);
      const Duration latest = std::clamp(from, bucket.first, bucket.last);
      return stamp_of(detail::moved_back(latest, from, to));
    });
  }

  [[nodiscard]] Duration newest_time(const State& state) const noexcept {
    return bucket_of(entries(state).newest_stamp()).last;
  }

  /// Calls `visit(time, cost)` for each bucket that counts at `now`, oldest first, with the latest
  /// time at which it can have been charged.
  template <class Visit>
  void for_each_charge(const State& state, Duration now, Visit visit) const {
    sum().for_each_entry(entries(state), now, [&](Duration stamp, Cost cost) {
      const Bucket bucket = bucket_of(stamp);
      visit(std::clamp(now, bucket.first, bucket.last), cost);
    });
  }

  /// Allocates now all that a state can need, so that no call has to.
  void prepare(State& state) const { entries(state).widen(entries(state).size() + max_entries()); }

  static std::size_t heap_bytes(const State& state) noexcept { return state.heap_bytes(); }

  friend constexpr bool operator==(const RingWindow&, const RingWindow&) noexcept = default;

 private:
  [[nodiscard]] constexpr detail::SlidingSum sum() const noexcept {
    return {capacity(), lifetime_};
  }

  template <class S>
  [[nodiscard]] SLUICE_INLINE auto entries(S& state) const noexcept
      -> std::conditional_t<std::same_as<const S, const State>, detail::RingEntries<S>, S&> {
    if constexpr (std::same_as<const S, const State>) {
      return {state, spacing_};
    } else {
      return state;
    }
  }

  template <detail::HistoryLike H>
  SLUICE_INLINE void record(H& history, Duration now, Cost cost) const {
    const bool is_open = history.size() != 0;
    if (!is_open || detail::has_ended(history.newest_stamp(), surely_same_bucket_, now))
        [[unlikely]] {
      const Duration stamp = stamp_of(detail::SlidingSum::judged_at(history, now));
      if (!is_open || stamp > history.newest_stamp()) return history.append(stamp, cost);
    }
    history.add_to_newest(cost);
  }

  struct Bucket {
    Duration first;
    Duration last;
  };

  [[nodiscard]] SLUICE_INLINE constexpr Bucket bucket_of(Duration time) const noexcept {
    if (spacing_.count() != 0) [[likely]] {  // one division in the place of four
      const Duration into = detail::phase(time, spacing_);
      return {detail::saturating_subtract(time, into),
              detail::saturating_add(time, spacing_ - into - Duration{1})};
    }
    const std::uint64_t length = detail::as_unsigned(window());
    const std::uint64_t buckets = detail::as_unsigned(options_.buckets);
    const Duration into = detail::phase(time, window());
    const auto to_edge = [&](Cost bucket) {
      const detail::Wide scaled = detail::multiply(detail::as_unsigned(bucket), length);
      return Duration{detail::divide_up(scaled, buckets)} - into;
    };
    const Cost bucket =
        detail::divide_down(detail::multiply(detail::as_unsigned(into), buckets), length);
    return {detail::saturating_add(time, to_edge(bucket)),
            detail::saturating_add(time, to_edge(bucket + 1) - Duration{1})};
  }

  [[nodiscard]] SLUICE_NOINLINE constexpr Duration stamp_of(Duration time) const noexcept {
    const Bucket bucket = bucket_of(time);
    return options_.strict ? bucket.last : bucket.first;
  }

  Rate rate_;
  Options options_;
  Duration lifetime_{};
  Duration spacing_{};  // the length of every bucket; 0 where they differ by a nanosecond
  Duration surely_same_bucket_{};  // for this long from a stamp
};

}  // namespace sluice
