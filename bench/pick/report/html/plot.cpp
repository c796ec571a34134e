#include "pick/report/html/plot.hpp"

#include <fmt/core.h>

#include "pick/report/html/markup.hpp"

namespace sluice::pick::html {
namespace {

constexpr double plot_width = 400;
constexpr double frame_left = 62;
constexpr double frame_right = 386;
constexpr double frame_top = 34;
constexpr double frame_bottom = 194;
constexpr double line_height = 19;

Point place(const Plot& plot, Point value) {
  return {frame_left + plot.x.fraction(value.x) * (frame_right - frame_left),
          frame_bottom - plot.y.fraction(value.y) * (frame_bottom - frame_top)};
}

std::string text_at(Point at, std::string_view anchor, std::string_view text,
                    std::string_view attributes = {}) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'{}>{}</text>", at.x, at.y, anchor,
                     attributes, escaped(text));
}

/// The points are already placed.
std::string draw(Stroke stroke, Pen pen, const std::vector<Point>& points) {
  std::string line;
  std::string markers;
  for (const Point& point : points) {
    line += fmt::format("{}{:.1f} {:.1f}", line.empty() ? 'M' : 'L', point.x, point.y);
    markers += fmt::format("M{:.1f} {:.1f}{}", point.x, point.y, pen.marker);
  }
  const auto path = [&](const std::string& outline, std::string_view attributes) {
    return fmt::format("<path d='{}' fill='none' stroke='{}' {}/>", outline, pen.colour,
                       attributes);
  };
  if (stroke == Stroke::filled) {
    return fmt::format("<path d='{}Z' fill='{}'/>", line, pen.colour);
  }
  std::string svg;
  if (stroke == Stroke::solid) svg += path(line, "stroke-width='1.8'");
  if (stroke == Stroke::dashed) svg += path(line, "stroke-width='1.4' stroke-dasharray='6 4'");
  if (stroke == Stroke::dotted) svg += path(line, "stroke-dasharray='1 3'");
  if (!pen.marker.empty()) svg += path(markers, "stroke-width='1.8'");
  return svg;
}

std::string draw_axes(const Plot& plot) {
  std::string labels;
  std::string grid;
  std::string frame = fmt::format("M{} {}V{}H{}", frame_left, frame_top, frame_bottom, frame_right);
  for (const double tick : plot.x.ticks) {
    const double x = place(plot, {tick, plot.y.low}).x;
    frame += fmt::format("M{:.1f} {}v4", x, frame_bottom);
    labels += text_at({x, frame_bottom + line_height}, "middle", compact(tick));
  }
  for (const double tick : plot.y.ticks) {
    const double y = place(plot, {plot.x.low, tick}).y;
    grid += fmt::format("M{} {:.1f}H{}", frame_left, y, frame_right);
    labels += text_at({frame_left - 6, y + 4}, "end", compact(tick));
  }
  return fmt::format("<path d='{}' stroke='#0002'/><path d='{}' fill='none' stroke='#59636e'/>",
                     grid, frame) +
         labels +
         text_at({(frame_left + frame_right) / 2, frame_bottom + 2 * line_height}, "middle",
                 plot.x.label) +
         text_at({-(frame_top + frame_bottom) / 2, 16}, "middle", plot.y.label,
                 " transform='rotate(-90)'");
}

struct Legend {
  std::string svg;
  double bottom;
};

Legend draw_legend(const Plot& plot) {
  constexpr double sample_width = 26;
  constexpr double column_width = (frame_right - frame_left) / 2;
  std::string svg;
  Point at{frame_left, frame_bottom + 3 * line_height};
  for (const Trace& trace : plot.traces) {
    if (at.x >= frame_right) at = {frame_left, at.y + line_height};
    const auto [x, y] = at;
    if (trace.stroke == Stroke::filled) {
      svg +=
          draw(trace.stroke, trace.pen, {{x, y - 5}, {x + 20, y - 5}, {x + 20, y + 5}, {x, y + 5}});
    } else {
      svg += draw(trace.stroke, {trace.pen.colour}, {at, {x + 20, y}}) +
             draw(Stroke::none, trace.pen, {{x + 10, y}});
    }
    svg += text_at({x + sample_width, y + 4}, "start", trace.name);
    at.x += column_width;
  }
  return {svg, at.y + line_height};
}

}  // namespace

std::vector<Point> steps(const std::vector<double>& heights, double left, double right) {
  const double width = (right - left) / static_cast<double>(heights.size());
  std::vector<Point> points{{left, heights.front()}};
  for (std::size_t column = 1; column < heights.size(); ++column) {
    if (heights[column] == heights[column - 1]) continue;
    const double x = left + width * static_cast<double>(column);
    points.push_back({x, heights[column - 1]});
    points.push_back({x, heights[column]});
  }
  points.push_back({right, heights.back()});
  return points;
}

std::string as_svg(const Plot& plot) {
  std::string traces;
  for (const Trace& trace : plot.traces) {
    std::vector<Point> points;
    for (const Point& point : trace.points) {
      points.push_back(place(plot, point));
    }
    if (trace.stroke == Stroke::filled) {
      points.push_back({points.back().x, frame_bottom});
      points.push_back({points.front().x, frame_bottom});
    }
    traces += draw(trace.stroke, trace.pen, points);
  }
  const Legend legend = draw_legend(plot);
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {} {}' role='img' "
      "font-family='system-ui, sans-serif' font-size='13' fill='#1f2328' stroke-linejoin='round'>"
      "{}<rect width='100%' height='100%' fill='#fff'/>{}{}{}{}</svg>\n",
      plot_width, legend.bottom, element("title", plot.title),
      text_at({frame_left, 20}, "start", plot.title, " font-weight='bold'"), traces,
      draw_axes(plot), legend.svg);
}

}  // namespace sluice::pick::html
