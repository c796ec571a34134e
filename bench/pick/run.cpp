#include "pick/run.hpp"

#include <ostream>
#include <stdexcept>

#include "pick/built_in_traffic.hpp"
#include "pick/html/page.hpp"
#include "pick/html/page_file.hpp"
#include "pick/options.hpp"
#include "pick/output.hpp"

namespace sluice::pick {
namespace {

Comparison comparison_for(const Traffic& traffic, const Options& options, Duration speed_budget) {
  Rule rule = options.rule;
  std::optional<Suggestions> suggestions;
  if (options.suggests_limit) {
    suggestions = suggest_limits(traffic, rule.rate.window());
    rule.rate = rate_to_compare(*suggestions);
  }
  Comparison comparison =
      compare(traffic, rule, speed_budget, {.tune_ring = !options.buckets_are_given});
  comparison.suggestions = suggestions;
  return comparison;
}

std::string answer(const Options& options, Duration speed_budget) {
  if (options.help) return *options.help;
  if (options.html) html::check_page_file(*options.html);
  const Traffic traffic = options.log ? read_traffic_file(*options.log, options.read)
                                      : built_in_traffic(options.rule.rate, options.pattern);
  const Comparison comparison = comparison_for(traffic, options, speed_budget);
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
    output << answer(parse_options(arguments), speed_budget) << std::flush;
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
