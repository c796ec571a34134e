#pragma once

#include <CLI/CLI.hpp>

#include <functional>
#include <string>
#include <vector>

#include "pick/input/read_traffic.hpp"
#include "pick/input/time_flags.hpp"

namespace sluice::pick {

/// Adds the LOG arguments, which it returns, and the flags that say how to read them. Parsing then
/// fills `logs` and `options`. Inline, since each unit that includes CLI11 takes long to compile.
inline CLI::Option* add_input_flags(CLI::App& app, std::vector<std::string>& logs,
                                    ReadOptions& options) {
  using Text = const std::string&;
  CLI::Option* const log_option =
      app.add_option("LOG", logs,
                     "Access logs, CSV, TSV or JSON Lines, plain or gzip; - is standard input.\n"
                     "Without any, built-in traffic")
          ->option_text("FILE...");
  const auto add = [&](const char* flag, const char* kind, const char* help,
                       const std::function<void(Text)>& take) {
    app.add_option_function<std::string>(flag, take, help)
        ->option_text(kind)
        ->needs(log_option)
        ->group("Reading a log");
  };
  add("--time", "FIELD", "When a call came (default: the obvious field)",
      [&options](Text name) { options.fields.time = name; });
  add("--key", "FIELD|none", "Who called, such as request.client_ip; none shares one limit",
      [&options](Text name) { options.fields.key = name; });
  add("--cost", "FIELD", "What a call costs (default: 1 each)",
      [&options](Text name) { options.fields.cost = name; });
  add("--time-unit", "s|ms|us|ns", "Of times that are numbers (default: Unix seconds)",
      [&options](Text name) { options.times.unit = time_unit_from(name); });
  add("--date-order", "dmy|mdy", "Of dates such as 03/04/2026",
      [&options](Text name) { options.times.order = date_order_from(name); });
  add("--time-zone", "UTC|+HH:MM", "Of dates that name no zone (default: UTC)",
      [&options](Text zone) { options.times.zone = zone_from(zone); });
  app.add_flag("--skip-bad-rows", options.skip_bad_rows, "Skip and count unreadable rows")
      ->option_text(" ")
      ->needs(log_option)
      ->group("Reading a log");
  return log_option;
}

}  // namespace sluice::pick
