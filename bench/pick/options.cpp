#include "pick/options.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "pick/input/flags.hpp"
#include "pick/text/strings.hpp"
#include "pick/traffic/built_in_traffic.hpp"

namespace sluice::pick {
namespace {

constexpr const char* examples = R"(Examples:
  sluice-pick                                    compare the algorithms on built-in traffic
  sluice-pick access.log                         suggest limits for a minute
  sluice-pick access.log --window 10s            ... or for another window
  sluice-pick access.log --limit 5/10s           try a limit, and see whom it denies
  sluice-pick access.log --limit 5/s --limit 100/min
  sluice-pick access.log --suggest-policy policy.toml
  sluice-pick access.log --policy policy.toml    try a policy, and see whom each limit denies
  sluice-pick calls.csv --limit 400000/min --time started --key none --cost tokens

Exit status: 0, 1 for a log that cannot be used, or 2 for a bad flag or policy.)";

Rate rate_from(const std::string& text) {
  const ParsedRate rate = Rate::try_parse(text);
  if (!rate) throw std::invalid_argument{"--limit: " + printable(rate.error())};
  return *rate;
}

/// From "10s", "/10s" or "min".
std::optional<Duration> window_from(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('/')) text.remove_prefix(1);
  const ParsedRate rate = Rate::try_parse(fmt::format("1/{}", text));
  return rate ? std::optional{rate->window()} : std::nullopt;
}

/// Takes a rate, a window alone from either flag, a number with a --window, or neither.
void set_limit(Options& options, const std::optional<std::string>& limit,
               const std::optional<std::string>& window_text, bool has_log) {
  std::optional<Duration> window = window_from(window_text.value_or(limit.value_or("")));
  if (window_text && !window) {
    throw std::invalid_argument{"--window: " + excerpt(*window_text) +
                                " is not a window from 1us to 3653day, such as 10s or 1min"};
  }
  if (limit && window_text) {
    if (!all_digits(*limit)) {
      throw std::invalid_argument{"with --window, --limit is a number alone, such as 100"};
    }
    options.rule.rate = {rate_from(*limit + "/s").limit(), window.value_or(Duration{})};
  } else if (limit && !window) {
    options.rule.rate = rate_from(*limit);
  } else if (window || has_log) {
    options.rule.rate = {options.rule.rate.limit(), window.value_or(std::chrono::minutes{1})};
    options.suggests_limit = true;
  }
}

void set_limits(Options& options, const std::vector<std::string>& limits,
                const std::optional<std::string>& window, bool has_log) {
  constexpr std::size_t most_limits = 8;
  if (limits.size() <= 1) {
    return set_limit(options, limits.empty() ? std::nullopt : std::optional{limits.front()}, window,
                     has_log);
  }
  if (window)
    throw std::invalid_argument{"with several limits, each has its own window: drop --window"};
  if (limits.size() > most_limits) {
    throw std::invalid_argument{
        fmt::format("--limit: give at most {}, or write them in a --policy", most_limits)};
  }
  options.rule.rate = rate_from(limits.front());
  for (std::size_t index = 1; index < limits.size(); ++index)
    options.rule.further_rates.push_back(rate_from(limits[index]));
}

void check_burst(const Options& options) {
  if (!options.rule.burst) return;
  if (options.suggests_limit) throw std::invalid_argument{"--burst needs a --limit, such as 5/s"};
  try {
    static_cast<void>(TokenBucket{options.rule.rate, {.burst = options.rule.burst}});
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{"--burst: " + cause_of(error)};
  }
}

void check_draft(const Options& options) {
  if (!options.draft) return;
  if (!options.suggests_limit) {
    throw std::invalid_argument{"--suggest-policy finds the limits itself: give only a --window"};
  }
  if (options.json && *options.draft == "-") {
    throw std::invalid_argument{"with --json, --suggest-policy needs a FILE"};
  }
}

/// A policy says all of this itself.
void refuse_flags_beside_policy(const CLI::App& app) {
  for (const char* const flag :
       {"--limit", "--window", "--burst", "--prefer", "--buckets", "--cost", "--suggest-policy",
        "--trusted-proxy", "--client-field", "--ipv6-prefix"}) {
    if (app.count(flag) == 0) continue;
    throw std::invalid_argument{
        fmt::format("{} does not go with --policy, whose file has the rules", flag)};
  }
}

Goal goal_from(const std::string& name) {
  const auto* const found = std::find(goal_names.begin(), goal_names.end(), name);
  if (found != goal_names.end()) return static_cast<Goal>(found - goal_names.begin());
  throw std::invalid_argument{
      fmt::format("--prefer: {} is not one of {}", excerpt(name), fmt::join(goal_names, ", "))};
}

}  // namespace

Options parse_options(const std::vector<std::string>& arguments) {
  std::vector<std::string> limits;
  std::optional<std::string> window;
  std::string goal{goal_names.front()};
  Options options{.rule = {.rate = rate_from("100/s")}};

  CLI::App app{"Replays traffic through every rate-limiting algorithm, and recommends one.",
               "sluice-pick"};
  app.footer(examples);
  CLI::Option* const log_option = add_input_flags(app, options.logs, options.read);
  app.add_option("--limit", limits,
                 "For each key, such as 5/10s; without it, limits are suggested.\n"
                 "Given more than once, a call must fit them all")
      ->option_text("RATE")
      ->allow_extra_args(false);
  app.add_option("--burst", options.rule.burst,
                 "The size of the token bucket, for the first --limit")
      ->option_text("N");
  app.add_option("--window", window, "Suggest limits for this window (default: 1min)")
      ->option_text("LENGTH");
  app.add_option("--policy", options.policy, "Replay this policy file instead of a limit")
      ->option_text("FILE")
      ->needs(log_option);
  std::string draft;
  app.add_option("--suggest-policy", draft, "Write a policy to start from; without FILE, print it")
      ->option_text("[FILE]")
      ->expected(0, 1)
      ->needs(log_option);
  app.add_option("--prefer", goal, fmt::format("{}", fmt::join(goal_names, ", ")))
      ->option_text("GOAL");
  app.add_option("--buckets", options.rule.buckets,
                 fmt::format("Of the rings (default: {})", default_buckets))
      ->option_text("N")
      ->check(CLI::Range(std::int64_t{1}, RingWindow::max_buckets));
  app.add_option("--pattern", options.pattern,
                 fmt::format("One built-in pattern: {}", fmt::join(pattern_names(), ", ")))
      ->option_text("NAME")
      ->check(CLI::IsMember(pattern_names()))
      ->excludes(log_option);
  app.add_flag("--json", options.json, "Print JSON instead of a table");
  app.add_option("--html", options.html, "Also write a page with plots")->option_text("FILE");

  try {
    app.parse(std::vector<std::string>{arguments.rbegin(), arguments.rend()});
  } catch (const CLI::CallForHelp&) {
    options.help = app.help();
    return options;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument{printable(error.what()) + " (see --help)"};
  }

  if (options.policy) refuse_flags_beside_policy(app);
  if (app.count("--suggest-policy") > 0) options.draft = draft.empty() ? "-" : draft;
  set_limits(options, limits, window, log_option->count() > 0);
  check_burst(options);
  check_draft(options);
  options.goal = goal_from(goal);
  return options;
}

}  // namespace sluice::pick
