#include "pick/report/html/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "pick/advice/declaration.hpp"
#include "pick/report/html/charts.hpp"
#include "pick/report/html/markup.hpp"
#include "pick/text/strings.hpp"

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

std::string asides(std::string_view label, const std::vector<std::string>& texts) {
  std::string markup;
  for (const std::string& text : texts)
    markup += element("aside", fmt::format("{}: {}", label, text)) + "\n";
  return markup;
}

std::string page_header(const std::string& title, const std::string& lead, const Traffic& traffic,
                        const std::vector<std::string>& warnings) {
  const std::string replayed =
      fmt::format("Replayed {} of {} from {} ({}).", counted(std::ssize(traffic.events), "call"),
                  counted(std::ssize(traffic.keys), "key"), traffic.source, traffic.reading);
  const std::string skipped =
      traffic.skipped_rows > 0
          ? asides("Skipped", {counted(traffic.skipped_rows, "unreadable row")})
          : "";
  return fmt::format("<header>\n{}\n{}\n{}\n{}{}</header>\n", element("h1", title),
                     element("p", lead), element("p", replayed), skipped,
                     asides("Warning", warnings));
}

/// The page's tables set their first column left, and the terminal's their last.
std::vector<Row> with_last_column_first(std::vector<Row> rows) {
  for (Row& row : rows)
    std::rotate(row.begin(), row.end() - 1, row.end());
  return rows;
}

std::string suggested_limits(const Report& report) {
  if (!report.suggestions) return {};
  const Suggestions& suggestions = *report.suggestions;
  std::vector<Row> rows{{"leaves untouched", "limit", "clients touched"}};
  for (const SuggestedLimit& suggested : suggestions.limits) {
    rows.push_back({suggested.falls_short
                        ? "as many as any limit"
                        : fmt::format("{:g}% of clients", suggested.clients_per_mille / 10.0),
                    suggestions.text_of(suggested.limit), grouped(suggested.clients_touched)});
  }
  const Routes routes = report.routes.value_or(Routes{});
  const std::string note = note_on_static_files(routes, suggestions);
  std::string markup = section("Suggested limits", explanation(suggestions),
                               table(rows) + (note.empty() ? "" : asides("Note", {note})));
  if (routes.busiest.empty()) return markup;
  return markup + section("Busy routes", how_to_read_routes,
                          table(with_last_column_first(rows_of_routes(routes))));
}

std::string advice(const Report& report) {
  const Recommendation& pick = report.pick;
  return section("Use " + name_of_pick(report), pick.reason,
                 fmt::format("<pre>{}</pre>\n", element("code", on_several_lines(pick.code))));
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

Row figures_row(const AlgorithmResult& result) {
  const auto bytes = [](const LockCosts& costs) {
    return grouped(static_cast<std::int64_t>(costs.state_bytes));
  };
  const auto speed = [](const LockCosts& costs) {
    return fmt::format("{:.1f}", costs.ns_per_call);
  };
  return {std::string{result.name},
          grouped(result.figures.admitted),
          worst_windows_text(result.figures, " / "),
          grouped(result.figures.over_limit),
          grouped(result.figures.needless_denials),
          wait_text(result.waits.longest),
          bytes(result.mutex),
          result.atomic ? bytes(*result.atomic) : "n/a",
          speed(result.mutex),
          result.atomic ? speed(*result.atomic) : "n/a"};
}

std::string all_figures(const Comparison& comparison) {
  std::vector<Row> rows{{"algorithm", "calls admitted", "worst window", "over limit",
                         "needless denials", "longest wait", "bytes Mutex", "bytes Atomic",
                         "ns/call Mutex", "ns/call Atomic"}};
  for (const AlgorithmResult& result : comparison.algorithms) {
    rows.push_back(figures_row(result));
  }
  return section("All the figures",
                 fmt::format("The worst window is the highest true count of any key. Bytes are the "
                             "most state that one key held, and times are for one thread. The "
                             "rings have {}.",
                             counted(comparison.rule.buckets, "bucket")),
                 table(rows));
}

std::string hurt_clients(const PolicyReport& report) {
  std::string markup;
  for (const LimitReport& limit : report.limits) {
    if (limit.most_denied.empty()) continue;
    std::vector<Row> rows{{"client", "denied"}};
    for (const HurtClient& client : limit.most_denied)
      rows.push_back({client.name(), grouped(client.denied)});
    markup += section(
        fmt::format("Whom {} {}", limit.name, limit.is_shadow ? "would deny" : "denies"),
        fmt::format("{}{}.", counted(limit.clients_denied, "client"),
                    limit.clients_denied > std::ssize(limit.most_denied) ? ", and these most" : ""),
        table(rows));
  }
  return markup;
}

}  // namespace

std::string as_page(const Report& report, Duration speed_budget) {
  const Comparison& comparison = report.comparison;
  const Recommendation& pick = report.pick;
  const std::string lead =
      fmt::format("That is with {}, the pick for the goal \"{}\".", pick.algorithm,
                  goal_names.at(static_cast<std::size_t>(pick.goal)));
  const bool has_choice_of_lock = !comparison.needs_table && pick.result.atomic;
  return document("sluice-pick: " + report.traffic.source,
                  page_header(headline(report), lead, report.traffic, warnings_of(report)) +
                      suggested_limits(report) + most_denied(comparison, pick) +
                      section(traffic_chart(report)) + section(limits_chart(report)) +
                      advice(report) + section(burst_chart(report)) +
                      section(memory_chart(report)) +
                      (has_choice_of_lock ? section(threads_chart(report, speed_budget)) : "") +
                      all_figures(comparison));
}

std::string as_page(const PolicyReport& report) {
  const Traffic& traffic = report.traffic;
  return document(
      "sluice-pick: " + traffic.source,
      page_header(headline(report), totals(report), traffic, traffic.warnings) +
          section("The limits",
                  "A limit denies the requests that it has no room for, so one request can count "
                  "under several. A shadow limit shows whom it would deny.",
                  table(rows_of_limits(report)) + asides("Note", all_notes(report))) +
          hurt_clients(report) + section(traffic_chart(traffic, report.verdicts, "the policy")));
}

}  // namespace sluice::pick::html
