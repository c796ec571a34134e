#include "pick/run.hpp"

#include <algorithm>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <utility>

#include "pick/input/coarse_times.hpp"
#include "pick/input/progress.hpp"
#include "pick/options.hpp"
#include "pick/policy/draft.hpp"
#include "pick/policy/policy_replay.hpp"
#include "pick/policy/run_policy.hpp"
#include "pick/report/html/markup.hpp"
#include "pick/report/html/page.hpp"
#include "pick/report/output.hpp"
#include "pick/report/output_file.hpp"
#include "pick/traffic/built_in_traffic.hpp"

namespace sluice::pick {
namespace {

/// A log that was taken for the flag's value is no page, and so is safe.
std::optional<OutputFile> page_file(const Options& options) {
  if (!options.html) return std::nullopt;
  OutputFile file{"--html", *options.html};
  if (file.has_contents() && !file.starts_with_ignoring_case(html::doctype)) {
    file.refuse("it exists and is no HTML page; name another file, or remove it");
  }
  return file;
}

/// Even an earlier draft is kept, since it is there to be edited.
std::optional<OutputFile> draft_file(const Options& options) {
  if (options.draft.value_or("-") == "-") return std::nullopt;
  OutputFile file{"--suggest-policy", options.draft.value_or("")};
  if (file.has_contents()) file.refuse("it exists; name another file, or remove it");
  return file;
}

Traffic traffic_for(const Options& options, std::ostream* terminal) {
  if (options.logs.empty()) return built_in_traffic(options.rule.rate, options.pattern);
  ReadOptions read = options.read;
  if (options.suggests_limit) read.attributes = {"method", "path"};
  Traffic traffic = read_traffic_files(options.logs, read, terminal);
  const std::vector<Rate> rates = options.rule.rates();
  warn_of_coarse_times(traffic, std::ranges::min(rates, {}, &Rate::window).window());
  return traffic;
}

Report report_on(const Traffic& traffic, Groups groups, const Options& options,
                 Duration speed_budget, std::ostream* terminal) {
  Progress progress{terminal, "replaying", comparison_steps};
  progress.show(0);
  Rule rule = options.rule;
  std::optional<Suggestions> suggestions;
  std::optional<Routes> routes;
  if (options.suggests_limit) {
    suggestions = suggest_limits(groups, rule.rate.window());
    routes = suggest_for_routes(traffic, groups, rule.rate.window());
    rule.rate = rate_to_compare(*suggestions);
  }
  Comparison comparison = compare(
      traffic, groups, rule, speed_budget,
      {.sizes_rings = options.json, .on_step = [&](std::size_t done) { progress.show(done); }});
  Recommendation pick = recommend(comparison, options.goal);
  return {traffic, groups, std::move(comparison), std::move(pick), suggestions, std::move(routes)};
}

std::string answer_for_rule(const Options& options, Duration speed_budget, std::ostream* terminal) {
  const std::optional<OutputFile> page = page_file(options);
  const std::optional<OutputFile> draft = draft_file(options);
  const Traffic traffic = traffic_for(options, terminal);
  const CallsByKey calls{traffic};
  const Report report = report_on(traffic, calls.groups(), options, speed_budget, terminal);
  if (page) page->write(html::as_page(report, speed_budget));
  if (options.draft) {
    std::string text = draft_policy(traffic, report.suggestions.value(), report.routes,
                                    draft_settings(options.read, traffic));
    if (!draft) return text;
    draft->write(text);
  }
  return options.json ? as_json(report) : as_table(report);
}

std::string answer_for_policy(const Options& options, const std::string& file,
                              std::ostream* terminal) {
  const PolicyConfig config = read_policy_file(file);
  const std::optional<OutputFile> page = page_file(options);
  ReadOptions read = options.read;
  read.attributes = attributes_read_by(config);
  read.clients = {config.trusted_proxies, config.ipv6_prefix, config.client_field};
  Traffic traffic = read_traffic_files(options.logs, read, terminal);
  warn_of_coarse_times(traffic, config);
  const PolicyReport report = replay_policy(traffic, config, file);
  if (page) page->write(html::as_page(report));
  return options.json ? as_json(report) : as_table(report);
}

std::string answer(const Options& options, Duration speed_budget, std::ostream* terminal) {
  if (options.help) return *options.help;
  if (options.policy) return answer_for_policy(options, *options.policy, terminal);
  return answer_for_rule(options, speed_budget, terminal);
}

}  // namespace

int run(const std::vector<std::string>& arguments, std::ostream& output, std::ostream& errors,
        std::chrono::nanoseconds speed_budget) {
  try {
    output << answer(parse_options(arguments), speed_budget, terminal_or_null(errors))
           << std::flush;
    if (!output) throw std::runtime_error{"cannot write the output"};
    return 0;
  } catch (const std::invalid_argument& error) {
    errors << "sluice-pick: " << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    errors << "sluice-pick: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace sluice::pick
