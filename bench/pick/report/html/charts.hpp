#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pick/report/html/plot.hpp"
#include "pick/report/report.hpp"

namespace sluice::pick::html {

/// Plots that answer one question.
struct Chart {
  std::string heading;
  std::string how_to_read;
  std::vector<Plot> plots;
};

/// `limiter` names what gave the verdicts.
[[nodiscard]] Chart traffic_chart(const Traffic& traffic, const Verdicts& verdicts,
                                  std::string_view limiter);
[[nodiscard]] Chart traffic_chart(const Report& report);
[[nodiscard]] Chart burst_chart(const Report& report);
[[nodiscard]] Chart memory_chart(const Report& report);
/// Only for a pick that Atomic can hold.
[[nodiscard]] Chart threads_chart(const Report& report, Duration budget);
[[nodiscard]] Chart limits_chart(const Report& report);

}  // namespace sluice::pick::html
