#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <sluice/algorithm/detail/history.hpp>
#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/detail/sliding_sum.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/refuse.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/base/timeline.hpp>
#include <sluice/detail/base/wide.hpp>
#include <sluice/rate.hpp>
#include <sluice/units.hpp>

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
  using State = detail::History;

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
    static constexpr std::string_view name(const RingWindow& rule) {
      return names[rule.options().strict ? 1 : 0];
    }
  };

  constexpr RingWindow(Rate rate, Options options = {}) : rate_{rate}, options_{options} {
    detail::Range<Cost>{"the number of buckets", 1, max_buckets}.require(options.buckets);
    lifetime_ = window() + Duration{options.strict ? 1 : 0};
    surely_same_bucket_ = options.strict ? Duration{1} : window() / options.buckets;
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

  /// After this, one charge at `now` cannot fail.
  void reserve_one(State& history, Duration now) const {
    if (!history.is_full() ||
        !detail::has_ended(history.newest_stamp(), surely_same_bucket_, now)) {
      return;
    }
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

  /// On other buckets, an entry is taken to be as late as it can have been, so none is freed early.
  void adopt(State& history, const RingWindow& old, Duration now) const noexcept {
    old.tidy(history, now);
    if (window() == old.window() && options_ == old.options_) return;
    const Duration present = std::max(now, old.bucket_of(history.newest_stamp()).first);
    const Duration oldest = detail::earliest_open_start(lifetime_, bucket_of(present).last);
    history.restamp([&](Duration stamp) {
      return std::max(stamp_of(std::min(old.bucket_of(stamp).last, present)), oldest);
    });
  }

  /// Allocates now all that a state can need, so that no call has to.
  void prepare(State& history) const { history.reserve(history.size() + max_entries()); }

  static std::size_t heap_bytes(const State& history) noexcept { return history.heap_bytes(); }

  friend constexpr bool operator==(const RingWindow&, const RingWindow&) noexcept = default;

 private:
  [[nodiscard]] constexpr detail::SlidingSum sum() const noexcept {
    return {capacity(), lifetime_};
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
    return options_.strict ? bucket_of(time).last : bucket_of(time).first;
  }

  Rate rate_;
  Options options_;
  Duration lifetime_{};
  Duration surely_same_bucket_{};  // for this long from a stamp; buckets differ by a nanosecond
};

}  // namespace sluice
