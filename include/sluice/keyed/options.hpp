#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/any_duration.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// What happens to a new key while the table is full of live ones. Whatever the verdict, its reason
/// is `Reason::table_full`.
enum class WhenFull : std::uint8_t {
  deny,   ///< Until the first key expires, which `retry_after` tells.
  admit,  ///< Without counting.
  share,  ///< All such keys share one overflow limit.
  /// Such keys share about `max_keys` counts, picked by the table's secret hash. A key that later
  /// gets a place starts from what its count holds, so none exceeds its limit.
  spread,
};

template <LimitAlgorithm A>
struct KeyedLimiterOptions {
  /// The most keys held at once. Memory grows with the keys, not with this.
  std::size_t max_keys = 1'000'000;
  WhenFull when_full = WhenFull::spread;
  /// The rule of `WhenFull::share`. By default, the rule of one key.
  std::optional<A> overflow{};
  /// A key keeps its place for this long after its usage has expired, so that a flood of new keys
  /// cannot take the place of a client that calls now and then.
  AnyDuration keep_idle{};
};

namespace detail {

template <class Options>
const Options& checked_table(const Options& options) {
  Range<Cost>{"max_keys", 1, max_cost}.require(to_cost(options.max_keys));
  Range<Duration>{"keep_idle", {}, Rate::max_window}.require(options.keep_idle.get());
  if (options.overflow && options.when_full != WhenFull::share) {
    refuse("an overflow rule needs WhenFull::share");
  }
  return options;
}

}  // namespace detail
}  // namespace sluice
