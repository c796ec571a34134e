#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <utility>
#include <vector>

#include "pick/output.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

constexpr std::size_t page_width = 100;
constexpr std::size_t label_width = 10;
constexpr std::size_t clients_shown = 5;

using Cells = std::vector<std::string>;

/// A paragraph that hangs from its label.
std::string paragraph(std::string_view label, const std::string& text) {
  std::string page;
  std::string line = fmt::format("{:<{}}", label, label_width - 1);
  std::istringstream words{text};
  for (std::string word; words >> word;) {
    if (line.size() >= label_width && line.size() + 1 + word.size() > page_width) {
      page += line + "\n";
      line.assign(label_width - 1, ' ');
    }
    line += " " + word;
  }
  return page + line + "\n";
}

/// The first column is set left and the others right.
std::vector<std::string> aligned(const std::vector<Cells>& rows) {
  const std::size_t column_count = rows.front().size();
  std::vector<std::size_t> widths(column_count);
  for (const Cells& row : rows) {
    for (std::size_t column = 0; column < column_count; ++column) {
      widths.at(column) = std::max(widths.at(column), row.at(column).size());
    }
  }
  std::vector<std::string> lines;
  for (const Cells& row : rows) {
    std::string line = fmt::format("{:<{}}", row.front(), widths.front());
    for (std::size_t column = 1; column < column_count; ++column) {
      line += fmt::format("  {:>{}}", row.at(column), widths.at(column));
    }
    lines.push_back(line);
  }
  return lines;
}

std::string page_of(const std::vector<std::string>& lines) {
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

std::string heading(const Comparison& comparison) {
  std::string text = paragraph("Traffic", fmt::format("{}: {}, {}", comparison.source,
                                                      counted(comparison.events, "call"),
                                                      counted(comparison.keys, "key"))) +
                     paragraph("", comparison.reading);
  if (comparison.skipped_rows > 0) {
    text += paragraph("Skipped", counted(comparison.skipped_rows, "unreadable row"));
  }
  for (const std::string& warning : comparison.warnings)
    text += paragraph("Warning", warning);
  if (comparison.oversized_events > 0) {
    text += paragraph("Warning", "No algorithm can admit a call that costs more than the limit: " +
                                     counted(comparison.oversized_events, "call") + " here.");
  }
  return text;
}

std::string suggested_limits(const Suggestions& suggestions, std::int64_t keys) {
  std::string text;
  for (const SuggestedLimit& each : suggestions.limits) {
    const bool is_for_all = each.clients_per_mille == 1000;
    if (suggestions.limit_for_most_calls && !is_for_all) continue;  // the three are the same
    text += paragraph(
        text.empty() ? "Suggested" : "",
        fmt::format("{} leaves {} of the clients untouched{}",
                    sluice::to_string(Rate{each.limit, suggestions.window}),
                    is_for_all ? "all" : fmt::format("{}%", each.clients_per_mille / 10.0),
                    each.clients_touched == 0
                        ? ""
                        : fmt::format(" (all but {})", grouped(each.clients_touched))));
  }
  return text + paragraph("", explanation(suggestions, keys)) + "\n";
}

Cells cells_of(std::string label, const AlgorithmResult& result, bool keyed) {
  const auto size = [](std::size_t bytes) { return grouped(static_cast<std::int64_t>(bytes)); };
  const auto speed = [](const LockCosts& costs) {
    return fmt::format("{:.1f}", costs.ns_per_call);
  };
  Cells cells{std::move(label),
              grouped(result.figures.admitted),
              grouped(result.figures.worst_window),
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

  const auto add_row = [&](std::string_view label, const AlgorithmResult& result,
                           std::int64_t buckets) {
    const bool picked =
        result.name == recommendation.algorithm && buckets == recommendation.buckets;
    rows.push_back(cells_of(fmt::format("{} {}", picked ? '*' : ' ', label), result, keyed));
  };
  for (const AlgorithmResult& result : comparison.algorithms) {
    add_row(result.name, result, comparison.rule.buckets);
    if (comparison.tuned_ring && comparison.tuned_ring->name == result.name) {
      const std::int64_t buckets = comparison.enough_buckets.strict_ring.value_or(0);
      add_row("  with " + counted(buckets, "bucket"), *comparison.tuned_ring, buckets);
    }
  }
  return page_of(aligned(rows));
}

std::string legend(const Comparison& comparison) {
  std::string text =
      "Worst window: the most that one key got in any span of one window. Needless: the limit had "
      "room; few is up to 1% of the calls and a tenth of the denials. Wait: until a denied call "
      "would fit. ns: one allow() on SteadyClock, on one thread of "
      "this machine";
  text += comparison.needs_table ? ", without the lookup of the key." : ".";
  if (!comparison.needs_table &&
      std::any_of(comparison.algorithms.begin(), comparison.algorithms.end(),
                  [](const AlgorithmResult& result) { return !result.atomic; })) {
    text += " n/a: the limit is too large for Atomic.";
  }
  return paragraph("Columns", text);
}

std::string denied_clients(const Comparison& comparison, const AlgorithmResult& chosen) {
  const Waits& waits = chosen.waits;
  if (waits.clients_denied == 0) return paragraph("Denied", "Nobody, under this pick.");
  const std::size_t shown = std::min(waits.most_denied.size(), clients_shown);
  std::vector<Cells> rows{
      {std::string(label_width - 2, ' '), "calls", "denied", "longest wait", "total wait"}};
  for (std::size_t rank = 0; rank < shown; ++rank) {
    const DeniedClient& client = waits.most_denied[rank];
    rows.push_back({"", grouped(client.calls), grouped(client.denied),
                    wait_text(client.longest_wait), wait_text(client.total_wait)});
  }
  // Keys come last, so that a long or wide one moves no other column.
  std::vector<std::string> lines = aligned(rows);
  if (comparison.keys > 1) {
    lines.front() += "  key";
    for (std::size_t rank = 0; rank < shown; ++rank)
      lines[rank + 1] += "  " + excerpt(waits.most_denied[rank].key);
  }
  const std::string whose = comparison.keys > 1
                                ? fmt::format(" from {} of the {}", grouped(waits.clients_denied),
                                              counted(comparison.keys, "key"))
                                : "";
  return paragraph("Denied",
                   fmt::format("This pick denies {}{}, with a mean wait of {}.",
                               counted(comparison.events - chosen.figures.admitted, "call"), whose,
                               wait_text(waits.mean))) +
         page_of(lines);
}

std::string advice(const Comparison& comparison, const Recommendation& recommendation) {
  std::string code = recommendation.code;
  code.insert(code.find('{') + 1, "\n    ");
  const std::string home = comparison.needs_table
                               ? "in a KeyedLimiter, which peaked at " +
                                     counted(recommendation.result.table.peak_live_keys, "live key")
                               : fmt::format("on {}", type_name(recommendation.lock));
  const std::string buckets =
      recommendation.buckets == comparison.rule.buckets
          ? ""
          : fmt::format(" with {}", counted(recommendation.buckets, "bucket"));
  return paragraph("Pick",
                   fmt::format("{}{} {} (--prefer {})", recommendation.algorithm, buckets, home,
                               goal_names.at(static_cast<std::size_t>(recommendation.goal)))) +
         paragraph("Why", recommendation.reason) + "\n" + code + "\n";
}

}  // namespace

std::string as_table(const Comparison& comparison, const Recommendation& recommendation) {
  std::string text = heading(comparison) + "\n";
  if (comparison.suggestions) text += suggested_limits(*comparison.suggestions, comparison.keys);
  text += paragraph("Limit",
                    fmt::format("{}{}; the rings have {}", sluice::to_string(comparison.rule.rate),
                                comparison.keys > 1 ? " for each key" : "",
                                counted(comparison.rule.buckets, "bucket")));
  return text + "\n" + table(comparison, recommendation) + "\n" + legend(comparison) +
         paragraph("Buckets", recommendation.buckets_advice) + "\n" +
         advice(comparison, recommendation) + "\n" +
         denied_clients(comparison, recommendation.result);
}

}  // namespace sluice::pick
