#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <vector>

#include "pick/output.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

constexpr std::size_t page_width = 100;
constexpr std::size_t label_width = 10;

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

Cells cells_of(const AlgorithmResult& result, bool recommended) {
  const auto bytes = [](const LockCosts& costs) {
    return grouped(static_cast<std::int64_t>(costs.state_bytes));
  };
  const auto speed = [](const LockCosts& costs) {
    return fmt::format("{:.1f}", costs.ns_per_call);
  };
  return {fmt::format("{} {}", recommended ? '*' : ' ', result.name),
          grouped(result.figures.admitted),
          grouped(result.figures.worst_window),
          grouped(result.figures.over_limit),
          grouped(result.figures.needless_denials),
          bytes(result.mutex),
          result.atomic ? bytes(*result.atomic) : "n/a",
          speed(result.mutex),
          result.atomic ? speed(*result.atomic) : "n/a"};
}

std::string aligned(const std::vector<Cells>& rows) {
  const std::size_t column_count = rows.front().size();
  std::vector<std::size_t> widths(column_count);
  for (const Cells& row : rows) {
    for (std::size_t column = 0; column < column_count; ++column) {
      widths.at(column) = std::max(widths.at(column), row.at(column).size());
    }
  }
  std::string text;
  for (const Cells& row : rows) {
    text += fmt::format("{:<{}}", row.front(), widths.front());
    for (std::size_t column = 1; column < column_count; ++column) {
      text += fmt::format("  {:>{}}", row.at(column), widths.at(column));
    }
    text += "\n";
  }
  return text;
}

std::string table(const Comparison& comparison, std::string_view recommended) {
  std::vector<Cells> rows{
      {"", "calls", "worst", "over", "needless", "bytes", "bytes", "ns/call", "ns/call"},
      {"  algorithm", "admitted", "window", "limit", "denials", "Mutex", "Atomic", "Mutex",
       "Atomic"}};
  for (const AlgorithmResult& result : comparison.algorithms) {
    rows.push_back(cells_of(result, result.name == recommended));
  }
  return aligned(rows);
}

std::string table_of_keys(const Comparison& comparison) {
  std::vector<Cells> rows{{"  KeyedLimiter", "peak live keys", "table bytes"}};
  for (const AlgorithmResult& result : comparison.algorithms) {
    rows.push_back({fmt::format("  {}", result.name), grouped(result.table.peak_live_keys),
                    grouped(static_cast<std::int64_t>(result.table.bytes))});
  }
  return aligned(rows);
}

std::string heading(const Comparison& comparison) {
  std::string text = paragraph("Traffic", fmt::format("{}: {}, {}", comparison.source,
                                                      counted(comparison.events, "call"),
                                                      counted(comparison.keys, "key"))) +
                     paragraph("", comparison.reading) +
                     paragraph("Limit", fmt::format("{}{}; the rings have {}",
                                                    sluice::to_string(comparison.rule.rate),
                                                    comparison.keys > 1 ? " for each key" : "",
                                                    counted(comparison.rule.buckets, "bucket")));
  if (comparison.oversized_events > 0) {
    text += paragraph("Warning", "No algorithm can admit a call that costs more than the limit: " +
                                     counted(comparison.oversized_events, "call") + " here.");
  }
  return text;
}

std::string legend(const Comparison& comparison) {
  std::string text =
      paragraph("Accuracy",
                "Worst window: the most that one key got in any span of one window. Over limit: "
                "admissions past the limit. Needless denials: denials that the limit had room "
                "for.") +
      paragraph("Bytes", "The most state that one key held, heap included.") +
      paragraph("Keys",
                "Peak live keys: the most keys against which anything counted at once. Table "
                "bytes: the most memory that the table was seen to hold, with its keys.") +
      paragraph("Speed",
                fmt::format("A RateLimiter's allow() on SteadyClock, one thread, timed just now: "
                            "the best of {} of "
                            "{} calls. Admitting and denying are timed apart, then weighted by "
                            "this traffic's verdicts.",
                            counted(comparison.speed_runs, "run"), grouped(calls_per_run)));
  if (std::any_of(comparison.algorithms.begin(), comparison.algorithms.end(),
                  [](const AlgorithmResult& result) { return !result.atomic; })) {
    text += paragraph("n/a", "Not available on Atomic: the limit is too large for it.");
  }
  return text;
}

std::string advice(const Recommendation& recommendation, bool keyed) {
  std::string code = recommendation.code;
  code.insert(code.find('{') + 1, "\n    ");
  return paragraph("Pick", fmt::format("{} on {}{}", recommendation.algorithm,
                                       type_name(recommendation.lock),
                                       keyed ? ", in a KeyedLimiter" : "")) +
         paragraph("Why", recommendation.reason) + "\n" + code + "\n";
}

}  // namespace

std::string as_table(const Comparison& comparison, const Recommendation& recommendation) {
  return heading(comparison) + "\n" + table(comparison, recommendation.algorithm) + "\n" +
         table_of_keys(comparison) + "\n" + legend(comparison) + "\n" +
         advice(recommendation, comparison.needs_table);
}

}  // namespace sluice::pick
