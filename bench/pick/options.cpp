#include "pick/options.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <stdexcept>

#include "pick/built_in_traffic.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

constexpr const char* examples = R"(Examples:
  sluice-pick --limit 600/min
  sluice-pick access.log --limit 5/10s
  sluice-pick calls.csv --limit 400000/min --time started --key none --cost tokens)";

Rate rate_from(const std::string& text) {
  const ParsedRate rate = Rate::try_parse(text);
  if (!rate) throw std::invalid_argument{"--limit: " + printable(rate.error())};
  return *rate;
}

TimeUnit time_unit_from(const std::string& name) {
  for (const TimeUnit& unit : time_units) {
    if (unit.name == name) return unit;
  }
  throw std::invalid_argument{"--time-unit: " + excerpt(name) + " is not s, ms, us or ns"};
}

}  // namespace

Options parse_options(const std::vector<std::string>& arguments) {
  std::string limit = "100/s";
  std::string log;
  std::string time_unit;
  Options options{.rule = {.rate = rate_from(limit)}};
  FieldNames& fields = options.read.fields;

  CLI::App app{"Replays traffic through every rate-limiting algorithm, and recommends one.",
               "sluice-pick"};
  app.footer(examples);
  CLI::Option* const log_option =
      app.add_option("LOG", log, "CSV, TSV or an access log; without it, built-in traffic")
          ->option_text("FILE");
  const auto add_log_flag = [&](const char* flag, std::string& value, const char* kind,
                                const char* help) {
    return app.add_option(flag, value, help)->option_text(kind)->needs(log_option);
  };
  app.add_option("--limit", limit,
                 "For each key, such as 5/10s or 600/min (default: " + limit + ")")
      ->option_text("RATE");
  add_log_flag("--time", fields.time, "FIELD", "When a call came (default: time or timestamp)");
  const CLI::Option* const unit_option = add_log_flag(
      "--time-unit", time_unit, "s|ms|us|ns", "Of times that are numbers (default: Unix seconds)");
  add_log_flag("--key", fields.key, "FIELD|none",
               "Who called; none shares one limit (default: key or host)");
  add_log_flag("--cost", fields.cost, "FIELD", "What a call costs (default: 1 each)");
  app.add_option("--buckets", options.rule.buckets,
                 fmt::format("Of the ring windows (default: {})", default_buckets))
      ->option_text("N")
      ->check(CLI::Range(std::int64_t{1}, RingWindow::max_buckets));
  app.add_option("--pattern", options.pattern,
                 fmt::format("One built-in pattern: {}", fmt::join(pattern_names(), ", ")))
      ->option_text("NAME")
      ->check(CLI::IsMember(pattern_names()))
      ->excludes(log_option);
  app.add_flag("--json", options.json, "Print JSON instead of a table");

  try {
    app.parse(std::vector<std::string>{arguments.rbegin(), arguments.rend()});
  } catch (const CLI::CallForHelp&) {
    options.help = app.help();
    return options;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument{printable(error.what()) + " (see --help)"};
  }

  options.rule.rate = rate_from(limit);
  if (log_option->count() > 0) options.log = log;
  if (unit_option->count() > 0) options.read.time_unit = time_unit_from(time_unit);
  return options;
}

}  // namespace sluice::pick
