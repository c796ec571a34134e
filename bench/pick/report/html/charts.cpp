#include "pick/report/html/charts.hpp"

#include <date/date.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

#include <sluice/sluice.hpp>

#include "pick/advice/declaration.hpp"
#include "pick/compare/replay.hpp"
#include "pick/report/html/series.hpp"
#include "pick/text/strings.hpp"

namespace sluice::pick::html {
namespace {

using sluice::detail::duration_text;

constexpr Pen backdrop{"#c9ced4"};
constexpr Pen reference{"#000000"};

double highest(const std::vector<double>& values) {
  return *std::max_element(values.begin(), values.end());
}

double highest(const std::vector<Trace>& traces, double Point::*coordinate = &Point::y) {
  double most = 0;
  for (const Trace& trace : traces) {
    for (const Point& point : trace.points) {
      most = std::max(most, point.*coordinate);
    }
  }
  return most;
}

/// A plot whose vertical axis holds all its traces.
Plot fitted(std::string title, Axis x, std::string y_label, std::vector<Trace> traces,
            double least_step = 0) {
  Axis y = amount_axis(std::move(y_label), highest(traces), least_step);
  return {std::move(title), std::move(x), std::move(y), std::move(traces)};
}

Plot with_line_at(double x, std::string name, Plot plot) {
  plot.traces.push_back({std::move(name), reference, Stroke::dashed, {{x, 0}, {x, plot.y.high}}});
  return plot;
}

std::string note_on_limits(const Rule& rule) {
  if (rule.further_rates.empty()) return {};
  return fmt::format(" The plots are about the first limit, {}; the others apply too.",
                     to_string(rule.rate));
}

/// Exact while it is short.
std::string amount(double cost) {
  return cost < 1e9 ? grouped(static_cast<Cost>(cost)) : compact(cost);
}

std::string cost_unit(const Traffic& traffic) {
  const bool all_one = traffic.events.costs().empty();
  return all_one ? "calls" : "cost";
}

/// Times within ten years of 1970 count from the start of the log, and have no date.
std::string moment(Duration time) {
  if (time < date::years{10}) {
    return fmt::format("{:.6g} s on the traffic's clock",
                       std::chrono::duration<double>{time}.count());
  }
  return date::format("%F %T UTC", date::sys_seconds{date::floor<std::chrono::seconds>(time)});
}

double in_units(Duration length, Duration unit) {
  return static_cast<double>(length.count()) / static_cast<double>(unit.count());
}

std::string_view symbol_of(Duration unit) {
  return unit == date::days{1} ? "days" : sluice::detail::natural_unit(unit).symbol;
}

}  // namespace

Chart traffic_chart(const Report& report) {
  const std::string_view algorithm = report.pick.algorithm;
  return traffic_chart(
      report.traffic, verdicts_of(report.traffic, report.groups, algorithm, report.comparison.rule),
      algorithm);
}

Chart traffic_chart(const Traffic& traffic, const Verdicts& verdicts, std::string_view limiter) {
  const Timeline calls = timeline(traffic, verdicts);
  std::vector<double> denied(calls.offered.size());
  std::transform(calls.offered.begin(), calls.offered.end(), calls.admitted.begin(), denied.begin(),
                 std::minus{});
  const Duration unit =
      unit_within(std::max(calls.interval, calls.interval * std::ssize(denied) / 3));
  const double end = in_units(calls.interval, unit) * static_cast<double>(denied.size());
  const Axis time =
      span_axis(fmt::format("time since the first call ({})", symbol_of(unit)), 0, end);
  const std::string label = "calls per " + duration_text(calls.interval);
  return {
      "Traffic over time",
      fmt::format("The calls of all keys together, from {}. Where grey shows above the line, {} "
                  "denied calls; the second plot shows those alone, on a scale of their own. "
                  "The last interval may be incomplete.",
                  moment(traffic.events.front().time), limiter),
      {fitted("Offered and admitted", time, label,
              {{"offered", backdrop, Stroke::filled, steps(calls.offered, 0, end)},
               {"admitted", {pens[0].colour}, Stroke::solid, steps(calls.admitted, 0, end)}},
              1),
       fitted("Denied", time, label,
              {{"denied", {pens[1].colour}, Stroke::filled, steps(denied, 0, end)}}, 1)}};
}

Chart burst_chart(const Report& report) {
  const Rule& rule = report.comparison.rule;
  const Burst burst = worst_burst(report.groups, rule.rate);
  const std::string window = duration_text(rule.rate.window());
  const std::string unit_of_count = cost_unit(report.traffic);
  const std::string whose = report.traffic.keys.size() > 1
                                ? "The key " + excerpt(report.traffic.keys[burst.calls.key()])
                                : "The traffic";
  Chart chart{
      "The worst burst",
      fmt::format("{} offered {:.1f} times the limit in the {} up to {}, and no window had more{}. "
                  "Each plot shows the true count: how much of it that algorithm had admitted in "
                  "the last {}. Above the dashed line, the limit is broken. The dotted line is the "
                  "algorithm's highest true count anywhere in the traffic.{}",
                  whose, burst.offered / static_cast<double>(rule.rate.limit()), window,
                  moment(burst.end),
                  report.comparison.oversized_events > 0
                      ? ", apart from calls that cost more than the limit"
                      : "",
                  window, note_on_limits(rule)),
      {}};

  const Duration unit = unit_within(rule.rate.window());
  const double length = in_units(rule.rate.window(), unit);
  const Axis time =
      span_axis(fmt::format("time from the start of the burst ({})", symbol_of(unit)),
                (1 - windows_before_burst_end) * length, (1 + windows_after_burst_end) * length);
  const auto limit = static_cast<double>(rule.rate.limit());
  double most = limit;
  for (const AlgorithmResult& result : report.comparison.algorithms) {
    const std::vector<double> counts = true_counts(report.traffic, burst, result.name, rule);
    const auto worst = static_cast<double>(result.figures.worst_window);
    most = std::max(most, worst);
    chart.plots.push_back(
        {fmt::format("{}: peak {}", result.name, amount(highest(counts))),
         time,
         {},
         {{"worst anywhere", reference, Stroke::dotted, steps({worst}, time.low, time.high)},
          {"limit", {pens[1].colour}, Stroke::dashed, steps({limit}, time.low, time.high)},
          {"true count", {pens[0].colour}, Stroke::solid, steps(counts, time.low, time.high)}}});
  }
  const Axis count = amount_axis(unit_of_count + " in the last " + window, most * 1.02, 1);
  for (Plot& plot : chart.plots) {
    plot.y = count;
    plot.traces.insert(plot.traces.begin(),
                       {"burst", {"#e6e9ed"}, Stroke::filled, steps({count.high}, 0, length)});
  }
  return chart;
}

Chart memory_chart(const Report& report) {
  const auto plot = [&](const char* title, std::int64_t Figures::*errors) {
    std::vector<Trace> traces;
    for (const AlgorithmResult& result : report.comparison.algorithms) {
      const Point point{static_cast<double>(result.mutex.state_bytes),
                        100 * static_cast<double>(result.figures.*errors) /
                            static_cast<double>(report.comparison.events)};
      traces.push_back({std::string{result.name}, pens.at(traces.size()), Stroke::none, {point}});
    }
    std::vector<double> bytes{10};
    while (bytes.back() < highest(traces, &Point::x)) {
      bytes.push_back(bytes.back() * 10);
    }
    return fitted(title, ratio_axis("state of one key on Mutex (bytes, log scale)", bytes),
                  "% of all calls", traces);
  };
  return {"Accuracy against memory",
          "An algorithm can err in two ways: it admits a call that takes the true count over the "
          "limit, or denies one for which there was room. Lower is more accurate, and further left "
          "is smaller.",
          {plot("Admitted over the limit", &Figures::over_limit),
           plot("Denied needlessly", &Figures::needless_denials)}};
}

Chart threads_chart(const Report& report, Duration budget) {
  const unsigned processors = std::max(1U, std::thread::hardware_concurrency());
  std::vector<unsigned> counts;
  for (unsigned count = 1; count <= std::clamp(processors, 4U, 64U); count *= 2) {
    counts.push_back(count);
  }
  const std::vector<SpeedCase> cases{{report.pick.algorithm, LockKind::mutex},
                                     {report.pick.algorithm, LockKind::atomic}};
  const auto measured = measure_throughputs(cases, counts, report.comparison.rule.buckets, budget);

  const auto plot = [&](const char* title, double Throughput::*verdict) {
    std::vector<Trace> traces;
    for (std::size_t index = 0; index < cases.size(); ++index) {
      traces.push_back({std::string{type_name(cases[index].lock)}, pens[index], Stroke::solid, {}});
      for (const Throughput& point : measured[index]) {
        traces.back().points.push_back({static_cast<double>(point.threads), point.*verdict});
      }
    }
    return fitted(title, ratio_axis("threads", {counts.begin(), counts.end()}),
                  "million calls a second", traces);
  };
  return {"Mutex against Atomic",
          fmt::format("All threads call allow() on one RateLimiter with {}, as fast as they can. "
                      "Higher is faster, for all threads together. Each point is the median of "
                      "short runs made for this page on a machine with {}; more threads than that "
                      "take turns. The recommendation goes by one thread; if many will share the "
                      "limiter, go by this.",
                      report.pick.algorithm, counted(processors, "processor")),
          {plot("When every call is admitted", &Throughput::admitting),
           plot("When every call is denied", &Throughput::denying)}};
}

Chart limits_chart(const Report& report) {
  const Rate rate = report.comparison.rule.rate;
  const std::vector<Denials> tried = denials_by_limit(
      report.traffic, report.groups, report.pick.algorithm, report.comparison.rule);
  const auto plot = [&](const char* title, const char* label, double Denials::*percent) {
    Trace trace{std::string{report.pick.algorithm}, pens[0], Stroke::solid, {}};
    std::vector<double> ticks;
    for (const Denials& denials : tried) {
      const auto limit = static_cast<double>(denials.limit);
      trace.points.push_back({limit, denials.*percent});
      if (ticks.empty() || limit > 1.6 * ticks.back()) ticks.push_back(limit);
    }
    Axis limits = ratio_axis(fmt::format("limit ({} per {}, log scale)", cost_unit(report.traffic),
                                         duration_text(rate.window())),
                             ticks);
    limits.high = std::max(limits.high, trace.points.back().x);  // the last may have no tick
    return with_line_at(static_cast<double>(rate.limit()), "this page's limit",
                        fitted(title, limits, label, {trace}));
  };
  Chart chart{"Denials against the limit",
              "Each point is a replay of the whole traffic at another limit. Where the curve is "
              "flat, a higher limit spares few more." +
                  note_on_limits(report.comparison.rule),
              {plot("Calls denied", "% of all calls", &Denials::percent_of_calls)}};
  if (report.comparison.needs_table) {
    chart.plots.push_back(
        plot("Clients denied at least once", "% of all clients", &Denials::percent_of_keys));
  }
  return chart;
}

}  // namespace sluice::pick::html
