#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "pick/compare/figures.hpp"
#include "pick/compare/rule.hpp"
#include "pick/traffic/traffic.hpp"

// Each series takes time in line with the events, of which there must be one at least. Its size
// does not depend on them.
namespace sluice::pick::html {

inline constexpr int most_intervals = 120;

/// The calls in each interval, from the first call on.
struct Timeline {
  Duration interval;
  std::vector<double> offered;
  std::vector<double> admitted;
};

[[nodiscard]] Timeline timeline(const Traffic& traffic, const Verdicts& verdicts);

/// The window in which one key offered the most cost, without calls that are dearer than the limit.
struct Burst {
  Calls calls;     ///< all of that key's
  Duration end{};  ///< the time of the window's last call
  double offered = 0;
};

[[nodiscard]] Burst worst_burst(Groups groups, Rate rate);

inline constexpr int windows_before_burst_end = 2;
inline constexpr int windows_after_burst_end = 2;
inline constexpr int columns_per_window = 60;

/// The true count of the burst's key around the burst: the highest in each column, so that no peak
/// is lost.
[[nodiscard]] std::vector<double> true_counts(const Traffic& traffic, const Burst& burst,
                                              std::string_view algorithm, const Rule& rule);

struct Denials {
  Cost limit;
  double percent_of_calls;
  double percent_of_keys;  ///< those denied at least once
};

/// Replays the traffic at limits from a quarter of the rule's first to eight times it, in rising
/// order.
[[nodiscard]] std::vector<Denials> denials_by_limit(const Traffic& traffic, Groups groups,
                                                    std::string_view algorithm, const Rule& rule);

/// The longest unit of time that is no longer than this.
[[nodiscard]] Duration unit_within(Duration length);

}  // namespace sluice::pick::html
