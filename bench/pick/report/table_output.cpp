#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "pick/advice/declaration.hpp"
#include "pick/report/output.hpp"
#include "pick/text/page_layout.hpp"
#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

constexpr std::size_t clients_shown = 5;

std::string heading(const Traffic& traffic, const std::vector<std::string>& warnings) {
  std::string text = paragraph("Traffic", fmt::format("{}: {}, {}", traffic.source,
                                                      counted(std::ssize(traffic.events), "call"),
                                                      counted(std::ssize(traffic.keys), "key"))) +
                     paragraph("", traffic.reading);
  if (traffic.skipped_rows > 0) {
    text += paragraph("Skipped", counted(traffic.skipped_rows, "unreadable row"));
  }
  for (const std::string& warning : warnings)
    text += paragraph("Warning", warning);
  return text + "\n";
}

std::string suggested_limits(const Suggestions& suggestions) {
  std::string text;
  for (const SuggestedLimit& each : suggestions.limits) {
    // With few clients, the three are the same.
    if (suggestions.limit_for_most_calls && each.clients_per_mille < 1000) continue;
    text += paragraph(text.empty() ? "Suggested" : "", promise_of(each, suggestions));
  }
  return text + paragraph("", explanation(suggestions)) + "\n";
}

std::string suggested_routes(const Routes& routes, const Suggestions& for_all) {
  std::string text = note_on_static_files(routes, for_all);
  if (!text.empty()) text = paragraph("Note", text) + "\n";
  if (routes.busiest.empty()) return text;
  std::vector<Cells> rows = rows_of_routes(routes);
  for (Cells& row : rows)
    row.emplace(row.begin());
  return text + paragraph("Routes", std::string{how_to_read_routes}) + listing(rows) + "\n";
}

Cells cells_of(std::string label, const AlgorithmResult& result, bool keyed) {
  const auto size = [](std::size_t bytes) { return grouped(static_cast<std::int64_t>(bytes)); };
  const auto speed = [](const LockCosts& costs) {
    return fmt::format("{:.1f}", costs.ns_per_call);
  };
  Cells cells{std::move(label),
              grouped(result.figures.admitted),
              worst_windows_text(result.figures, "/"),
              grouped(result.figures.over_limit),
              grouped(result.figures.needless_denials),
              wait_text(result.waits.longest),
              size(result.mutex.state_bytes)};
  if (keyed) {
    cells.insert(cells.end(), {size(result.table.bytes), speed(result.mutex)});
  } else {
    cells.insert(cells.end(), {result.atomic ? size(result.atomic->state_bytes) : "n/a",
                               speed(result.mutex), result.atomic ? speed(*result.atomic) : "n/a"});
  }
  return cells;
}

/// A table of keys cannot use Atomic, so its own size takes the place of Atomic's figures.
std::string table(const Comparison& comparison, const Recommendation& recommendation) {
  const bool keyed = comparison.needs_table;
  std::vector<Cells> rows{{"", "calls", "worst", "over", "needless", "longest", "bytes", "bytes"},
                          {"  algorithm", "admitted", "window", "limit", "denials", "wait"}};
  const Cells upper = keyed ? Cells{"ns"} : Cells{"ns", "ns"};
  const Cells lower =
      keyed ? Cells{"a key", "table", "a call"} : Cells{"Mutex", "Atomic", "Mutex", "Atomic"};
  rows.front().insert(rows.front().end(), upper.begin(), upper.end());
  rows.back().insert(rows.back().end(), lower.begin(), lower.end());

  for (const AlgorithmResult& result : comparison.algorithms) {
    const char mark = result.name == recommendation.algorithm ? '*' : ' ';
    rows.push_back(cells_of(fmt::format("{} {}", mark, result.name), result, keyed));
  }
  return aligned(rows);
}

std::string legend(const Comparison& comparison) {
  std::string text =
      "Worst window: the most that one key got in any span of one window. Needless: the limit had "
      "room. Wait: until a denied call would fit. ns: one allow() on SteadyClock, on one thread of "
      "this machine";
  text += comparison.needs_table ? ", without the lookup of the key." : ".";
  if (!comparison.rule.further_rates.empty()) {
    text += " Each limit has a worst window, and ns are for one limit.";
    if (!comparison.needs_table) text += " n/a: Atomic has no AllOf.";
  } else if (!comparison.needs_table &&
             std::any_of(comparison.algorithms.begin(), comparison.algorithms.end(),
                         [](const AlgorithmResult& result) { return !result.atomic; })) {
    text += " n/a: the limit is too large for Atomic.";
  }
  return paragraph("Columns",
                   text + " The rings have " + counted(comparison.rule.buckets, "bucket") + ".");
}

std::string denied_clients(const Report& report) {
  const Waits& waits = report.pick.result.waits;
  std::string text = fmt::format("{}, with {}.", headline(report), report.pick.algorithm);
  if (waits.clients_denied == 0) return paragraph("Limit", text);
  if (waits.longest > Duration{}) text += " The mean wait is " + wait_text(waits.mean) + ".";
  const bool has_keys = report.comparison.keys > 1;
  std::vector<Cells> rows{
      {"", "calls", "denied", "longest wait", "total wait", has_keys ? "key" : ""}};
  for (const DeniedClient& client : waits.most_denied) {
    if (rows.size() > clients_shown) break;
    rows.push_back({"", grouped(client.calls), grouped(client.denied),
                    wait_text(client.longest_wait), wait_text(client.total_wait),
                    has_keys ? excerpt(client.key) : ""});
  }
  return paragraph("Limit", text) + listing(rows);
}

std::string advice(const Report& report) {
  const Recommendation& pick = report.pick;
  const std::string peak =
      report.comparison.needs_table
          ? ", which peaked at " + counted(pick.result.table.peak_live_keys, "live key")
          : "";
  return paragraph("Pick", fmt::format("{}{} (--prefer {})", name_of_pick(report), peak,
                                       goal_names.at(static_cast<std::size_t>(pick.goal)))) +
         paragraph("Why", pick.reason) + "\n" + on_several_lines(pick.code) + "\n";
}

std::string hurt_clients(const PolicyReport& report) {
  std::vector<Cells> rows{{"limit", "denied", "client"}};
  for (const LimitReport& limit : report.limits) {
    for (std::size_t rank = 0; rank < std::min(limit.most_denied.size(), clients_shown); ++rank) {
      const HurtClient& client = limit.most_denied[rank];
      rows.push_back({limit.name, grouped(client.denied), client.name()});
    }
  }
  if (rows.size() == 1) return {};
  return "\n" + paragraph("Hurt", "The clients that each limit denies most.") + listing(rows);
}

}  // namespace

std::string as_table(const Report& report) {
  const Comparison& comparison = report.comparison;
  std::string text = heading(report.traffic, warnings_of(report));
  if (report.suggestions) {
    text += suggested_limits(*report.suggestions);
    if (report.routes) text += suggested_routes(*report.routes, *report.suggestions);
  }
  return text + denied_clients(report) + "\n" + advice(report) + "\n" +
         table(comparison, report.pick) + "\n" + legend(comparison);
}

std::string as_table(const PolicyReport& report) {
  std::string text = heading(report.traffic, report.traffic.warnings) +
                     paragraph("Policy", fmt::format("{}. {}", headline(report), totals(report))) +
                     listing(rows_of_limits(report)) + hurt_clients(report);
  const std::vector<std::string> notes = all_notes(report);
  if (!notes.empty()) text += "\n";
  for (const std::string& note : notes)
    text += paragraph("Note", note);
  return text;
}

}  // namespace sluice::pick
