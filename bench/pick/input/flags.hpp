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
  const auto add_list = [&](const char* flag, const char* kind, const char* help,
                            std::vector<std::string>& values) {
    return app.add_option(flag, values, help)
        ->option_text(kind)
        ->allow_extra_args(false)
        ->needs(log_option)
        ->group("Reading a log");
  };
  add("--format", "NAME|TEXT", "Such as haproxy, or your nginx log_format or Apache LogFormat",
      [&options](Text format) { options.format = format; });
  add("--time", "FIELD", "When a call came (default: the obvious field)",
      [&options](Text name) { options.fields.time = name; });
  add("--key", "FIELD|none", "Who called, such as user or address,path; none shares one limit",
      [&options](Text name) { options.fields.key = name; });
  add("--cost", "FIELD", "What a call costs (default: 1 each)",
      [&options](Text name) { options.fields.cost = name; });
  add_list("--only", "MATCH", "Keep only such calls: POST, '/api/*' or FIELD=VALUE,VALUE",
           options.only);
  add_list("--skip", "MATCH", "Leave out such calls: '*.css,*.js' or status=404", options.skip);
  add_list("--trusted-proxy", "RANGE", "Take the client from what this proxy forwarded",
           options.clients.trusted_proxies)
      ->delimiter(',');
  add("--client-field", "HEADER", "Where proxies name the client (default: X-Forwarded-For)",
      [&options](Text name) { options.clients.client_field = name; });
  app.add_option("--ipv6-prefix", options.clients.ipv6_prefix,
                 "The bits that make one IPv6 client (default: 64)")
      ->option_text("BITS")
      ->needs(log_option)
      ->group("Reading a log");
  add("--time-unit", "s|ms|us|ns", "Of times that are numbers (default: what the first shows)",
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
