#include "pick/run.hpp"

#include <ostream>
#include <stdexcept>

#include "pick/built_in_traffic.hpp"
#include "pick/html/page.hpp"
#include "pick/html/page_file.hpp"
#include "pick/input/progress.hpp"
#include "pick/input/resolution.hpp"
#include "pick/options.hpp"
#include "pick/output.hpp"

namespace sluice::pick {
namespace {

Comparison comparison_for(const Traffic& traffic, const Options& options, Duration speed_budget,
                          std::ostream* terminal) {
  Progress progress{terminal, "replaying", comparison_steps};
  progress.show(0);
  Rule rule = options.rule;
  std::optional<Suggestions> suggestions;
  if (options.suggests_limit) {
    suggestions = suggest_limits(traffic, rule.rate.window());
    rule.rate = rate_to_compare(*suggestions);
  }
  Comparison comparison = compare(traffic, rule, speed_budget,
                                  {.tune_ring = !options.buckets_are_given,
                                   .on_step = [&](std::size_t done) { progress.show(done); }});
  comparison.suggestions = suggestions;
  return comparison;
}

Traffic traffic_for(const Options& options, std::ostream* terminal) {
  if (options.logs.empty()) return built_in_traffic(options.rule.rate, options.pattern);
  Traffic traffic = read_traffic_files(options.logs, options.read, terminal);
  warn_of_coarse_times(traffic, options.rule.rate.window());
  return traffic;
}

std::string answer(const Options& options, Duration speed_budget, std::ostream* terminal) {
  if (options.help) return *options.help;
  if (options.html) html::check_page_file(*options.html);
  const Traffic traffic = traffic_for(options, terminal);
  const Comparison comparison = comparison_for(traffic, options, speed_budget, terminal);
  const Recommendation recommendation = recommend(comparison, options.goal);
  if (options.html) {
    html::write_page_file(*options.html,
                          html::as_page(traffic, comparison, recommendation, speed_budget));
  }
  return options.json ? as_json(comparison, recommendation) : as_table(comparison, recommendation);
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
