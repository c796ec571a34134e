#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "pick/report/html/axis.hpp"

namespace sluice::pick::html {

/// A colour, and a marker's outline as an SVG path from its centre, so that colour is never the
/// only difference.
struct Pen {
  std::string_view colour;
  std::string_view marker{};
};

/// Okabe and Ito's colours, which stay apart under colour blindness.
inline constexpr std::array<Pen, 7> pens{{{"#0072b2", "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0"},
                                          {"#d55e00", "m-4.5-4.5h9v9h-9z"},
                                          {"#009e73", "m0-7l6 11h-12z"},
                                          {"#cc79a7", "m0-7l7 7-7 7-7-7z"},
                                          {"#e69f00", "m-5-5l10 10m0-10l-10 10"},
                                          {"#000000", "m-7 0h14m-7-7v14"},
                                          {"#56b4e9", "m0 7l6-11h-12z"}}};

enum class Stroke { none, solid, dashed, dotted, filled };

struct Point {
  double x;
  double y;
};

struct Trace {
  std::string name;  ///< for the legend
  Pen pen;
  Stroke stroke;
  std::vector<Point> points;
};

struct Plot {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Trace> traces;
};

/// The outline of equal columns that stand side by side from `left` to `right`.
[[nodiscard]] std::vector<Point> steps(const std::vector<double>& heights, double left,
                                       double right);

/// One line of SVG that also stands alone as a file. It is sized to be legible on a phone.
[[nodiscard]] std::string as_svg(const Plot& plot);

}  // namespace sluice::pick::html
