#pragma once

#include <string>
#include <vector>

namespace sluice::pick::html {

/// A range of values that is never empty, and where to label it.
struct Axis {
  std::string label;
  double low = 0;
  double high = 1;
  std::vector<double> ticks{};
  bool logarithmic = false;

  /// 0 at the low end, 1 at the high end.
  [[nodiscard]] double fraction(double value) const;
};

/// Exactly from `low` to `high`, which must be greater.
[[nodiscard]] Axis span_axis(std::string label, double low, double high);

/// From 0 to a round number no less than `most`, with ticks at least `least_step` apart.
[[nodiscard]] Axis amount_axis(std::string label, double most, double least_step = 0);

/// Logarithmic, with a margin around the ticks, which are positive and in rising order.
[[nodiscard]] Axis ratio_axis(std::string label, std::vector<double> ticks);

/// Three digits at most: 0.25, 120, 1.5k, 2.4M.
[[nodiscard]] std::string compact(double number);

}  // namespace sluice::pick::html
