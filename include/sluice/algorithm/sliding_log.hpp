#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <sluice/algorithm/detail/history.hpp>
#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/detail/log_calls.hpp>
#include <sluice/algorithm/detail/sliding_sum.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

struct SlidingLogOptions {
  /// A `RateLimiter` allocates for the whole limit at construction, 16 bytes a call, and then never
  /// again, after `reset()` either. The keys of a `KeyedLimiter` still grow as they need.
  bool preallocate = false;

  friend constexpr bool operator==(const SlidingLogOptions&,
                                   const SlidingLogOptions&) noexcept = default;
};

/// One entry for each admission. Exact: no span of one window ever holds more than the limit, and
/// no call is denied that would fit. Its memory follows the entries that count.
class SlidingLog : public detail::LogCalls<detail::History> {
 public:
  using Options = SlidingLogOptions;

  /// One admission.
  struct Entry {
    Duration time;  ///< Since the clock's epoch.
    Cost cost;

    friend constexpr bool operator==(const Entry&, const Entry&) noexcept = default;
  };

  struct Identity : detail::MadeFromRate<SlidingLog> {
    static constexpr std::uint8_t stored_number = 2;
    static constexpr std::array<std::string_view, 1> names{"sliding_log"};
  };

  constexpr SlidingLog(Rate rate) noexcept : LogCalls{rate} {}

  constexpr SlidingLog(Rate rate, Options options) : LogCalls{rate}, options_{options} {
    if (!options.preallocate) return;
    detail::Range<Cost>{"the limit of a log that preallocates", 1, Cost{1} << 26}.require(
        capacity());
  }

  [[nodiscard]] constexpr Options options() const noexcept { return options_; }

  template <detail::HistoryLike H>
  SLUICE_INLINE bool try_charge(H& history, Duration now, Cost cost) const {
    if constexpr (std::same_as<H, State>) {
      // At the limit, with calls of one cost, the oldest entry alone decides.
      if (history.total() == capacity() && history.size() > 1) [[likely]] {
        const Duration present = detail::SlidingSum::judged_at(history, now);
        const std::uint64_t age =
            detail::as_unsigned(present) - detail::as_unsigned(history.oldest_stamp());
        const std::uint64_t lifetime = detail::as_unsigned(window());
        if (age < lifetime) return false;
        if (age < 2 * lifetime && history.try_replace_oldest(present, cost)) [[likely]] {
          return true;
        }
      }
    }
    if (!sum().make_room(history, now, cost)) return false;
    record(history, now, cost);
    return true;
  }

  void charge(State& history, Duration now, Cost cost) const {
    tidy(history, now);
    record(history, now, cost);
  }

  /// After this, one charge at `now` cannot fail.
  void reserve_one(State& history, Duration now, Cost /*cost*/) const {
    if (!history.is_full()) return;
    tidy(history, now);
    history.reserve_one();
  }

  constexpr void prepare(State& history) const {
    if (options_.preallocate) history.reserve(static_cast<std::size_t>(capacity()));
  }

  void clear(State& history) const noexcept {
    if (options_.preallocate) return history.clear();
    history = {};
  }

  /// The entries that count at `now`, oldest first.
  template <std::same_as<State> H>  // a template, so that only its callers compile the vector
  [[nodiscard]] std::vector<Entry> entries(const H& history, Duration now) const {
    std::vector<Entry> result;
    for_each_charge(history, now, [&](Duration time, Cost cost) {
      result.push_back({time, cost});
    });
    return result;
  }

  friend constexpr bool operator==(const SlidingLog& a, const SlidingLog& b) noexcept {
    return a.rate() == b.rate() && a.options_ == b.options_;
  }

 private:
  template <detail::HistoryLike H>
  SLUICE_INLINE void record(H& history, Duration now, Cost cost) const {
    history.append(detail::SlidingSum::judged_at(history, now), cost);
    if constexpr (std::same_as<H, State>) {
      if (!history.is_large() || options_.preallocate) return;
      // Expired entries are dropped when their room is needed, which after a burst may be never.
      if (detail::has_ended(history.stamp(0), 2 * window(), now)) [[unlikely]] {
        tidy(history, now);
      }
      history.shrink_if_sparse();
    }
  }

  Options options_{};
};

}  // namespace sluice
