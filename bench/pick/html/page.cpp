#include "pick/html/page.hpp"

#include <fmt/core.h>

#include "pick/html/charts.hpp"
#include "pick/html/markup.hpp"
#include "pick/text.hpp"

namespace sluice::pick::html {
namespace {

std::string section(std::string_view heading, std::string_view text, const std::string& markup) {
  return fmt::format("<section>\n{}\n{}\n{}</section>\n", element("h2", heading),
                     element("p", text), markup);
}

std::string section(const Chart& chart) {
  std::string plots;
  for (const Plot& plot : chart.plots) {
    plots += as_svg(plot);
  }
  return section(chart.heading, chart.how_to_read, "<figure>\n" + plots + "</figure>\n");
}

std::string summary(const Comparison& comparison, const Recommendation& pick) {
  std::string code = pick.code;
  code.insert(code.find('{') + 1, "\n    ");
  std::string markup =
      element("h1", fmt::format("Use {} on {}{}", pick.algorithm, type_name(pick.lock),
                                comparison.needs_table ? ", in a KeyedLimiter" : "")) +
      "\n<pre>" + element("code", code) + "</pre>\n" + element("p", pick.reason) + "\n" +
      element("p", pick.buckets_advice) + "\n" +
      element("p",
              fmt::format("Replayed {} of {} from {} ({}). The limit is {}{}, and the goal is "
                          "{}.",
                          counted(comparison.events, "call"), counted(comparison.keys, "key"),
                          comparison.source, comparison.reading, to_string(comparison.rule.rate),
                          comparison.keys > 1 ? " for each key" : "",
                          goal_names.at(static_cast<std::size_t>(pick.goal))));
  if (comparison.skipped_rows > 0) {
    markup +=
        "\n" + element("aside", "Skipped: " + counted(comparison.skipped_rows, "unreadable row"));
  }
  for (const std::string& warning : comparison.warnings) {
    markup += "\n" + element("aside", "Warning: " + warning);
  }
  if (comparison.oversized_events > 0) {
    markup += "\n" + element("aside",
                             "Warning: no algorithm can admit a call that costs more than "
                             "the limit, and the worst burst leaves such calls out: " +
                                 counted(comparison.oversized_events, "call") + " here.");
  }
  return "<header>\n" + markup + "\n</header>\n";
}

std::string suggested_limits(const Comparison& comparison) {
  if (!comparison.suggestions) return {};
  const Suggestions& suggestions = *comparison.suggestions;
  std::vector<Row> rows{{"leaves untouched", "limit", "clients touched"}};
  for (const SuggestedLimit& suggested : suggestions.limits) {
    rows.push_back({fmt::format("{:g}% of clients", suggested.clients_per_mille / 10.0),
                    to_string(Rate{suggested.limit, suggestions.window}),
                    grouped(suggested.clients_touched)});
  }
  return section("Suggested limits", explanation(suggestions, comparison.keys), table(rows));
}

std::string most_denied(const Comparison& comparison, const Recommendation& pick) {
  const char* const heading = "Who is denied";
  const Waits& waits = pick.result.waits;
  if (waits.most_denied.empty()) {
    return section(heading, fmt::format("With {}, nobody.", pick.algorithm), "");
  }
  std::vector<Row> rows{{"key", "calls", "denied", "longest wait", "total wait"}};
  for (const DeniedClient& client : waits.most_denied) {
    rows.push_back({comparison.keys == 1 && client.key.empty() ? "all calls" : excerpt(client.key),
                    grouped(client.calls), grouped(client.denied), wait_text(client.longest_wait),
                    wait_text(client.total_wait)});
  }
  const std::string who =
      comparison.keys == 1
          ? ""
          : fmt::format("The pick denies {} of the {} at least once, and these most. ",
                        grouped(waits.clients_denied), counted(comparison.keys, "key"));
  return section(heading, who + "A wait is a denial's retry_after; waits that overlap count once.",
                 table(rows));
}

Row figures_row(std::string name, const AlgorithmResult& result) {
  const auto bytes = [](const LockCosts& costs) {
    return grouped(static_cast<std::int64_t>(costs.state_bytes));
  };
  const auto speed = [](const LockCosts& costs) {
    return fmt::format("{:.1f}", costs.ns_per_call);
  };
  return {std::move(name),
          grouped(result.figures.admitted),
          grouped(result.figures.worst_window),
          grouped(result.figures.over_limit),
          grouped(result.figures.needless_denials),
          wait_text(result.waits.longest),
          bytes(result.mutex),
          result.atomic ? bytes(*result.atomic) : "n/a",
          speed(result.mutex),
          result.atomic ? speed(*result.atomic) : "n/a"};
}

std::string all_figures(const Comparison& comparison, const Recommendation& pick) {
  std::vector<Row> rows{{"algorithm", "calls admitted", "worst window", "over limit",
                         "needless denials", "longest wait", "bytes Mutex", "bytes Atomic",
                         "ns/call Mutex", "ns/call Atomic"}};
  for (const AlgorithmResult& result : comparison.algorithms) {
    rows.push_back(figures_row(std::string{result.name}, result));
  }
  const bool tuned = pick.buckets != comparison.rule.buckets;
  if (tuned) {
    rows.push_back(figures_row(
        fmt::format("{}, {}", pick.algorithm, counted(pick.buckets, "bucket")), pick.result));
  }
  return section("All the figures",
                 fmt::format("The worst window is the highest true count of any key. Bytes are the "
                             "most state that one key held, and times are for one thread. The "
                             "rings have {}{}.",
                             counted(comparison.rule.buckets, "bucket"),
                             tuned ? ", but for the last row: the pick, which the plots show" : ""),
                 table(rows));
}

}  // namespace

std::string as_page(const Traffic& traffic, const Comparison& comparison,
                    const Recommendation& recommendation, Duration speed_budget) {
  const EventsByKey groups = group_by_key(traffic);
  const Subject subject{traffic, groups, comparison, recommendation};
  return document("sluice-pick: " + comparison.source,
                  summary(comparison, recommendation) + suggested_limits(comparison) +
                      section(traffic_chart(subject)) + section(burst_chart(subject)) +
                      section(memory_chart(subject)) +
                      section(threads_chart(subject, speed_budget)) +
                      section(limits_chart(subject)) + most_denied(comparison, recommendation) +
                      all_figures(comparison, recommendation));
}

}  // namespace sluice::pick::html
