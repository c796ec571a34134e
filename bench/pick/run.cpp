#include "pick/run.hpp"

#include <ostream>
#include <stdexcept>

#include "pick/built_in_traffic.hpp"
#include "pick/options.hpp"
#include "pick/output.hpp"

namespace sluice::pick {
namespace {

std::string answer(const Options& options, Duration speed_budget) {
  if (options.help) return *options.help;
  const Traffic traffic = options.log ? read_traffic_file(*options.log, options.read)
                                      : built_in_traffic(options.rule.rate, options.pattern);
  const Comparison comparison = compare(traffic, options.rule, speed_budget);
  const Recommendation recommendation = recommend(comparison);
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
