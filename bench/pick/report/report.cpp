#include "pick/report/report.hpp"

#include <fmt/core.h>

#include "pick/advice/declaration.hpp"
#include "pick/text/strings.hpp"

namespace sluice::pick {

std::string headline(const Report& report) {
  const Comparison& comparison = report.comparison;
  const AlgorithmResult& result = report.pick.result;
  const std::int64_t denied = comparison.events - result.figures.admitted;
  std::string text = rates_text(comparison.rule);
  if (comparison.keys > 1) text += " for each key";
  text += comparison.rule.further_rates.empty() ? " denies " : " deny ";
  text += share_text(denied, comparison.events, "call");
  if (denied == 0 || comparison.keys == 1) return text;
  return fmt::format("{}, from {} of the {}", text, grouped(result.waits.clients_denied),
                     counted(comparison.keys, "key"));
}

std::vector<std::string> warnings_of(const Report& report) {
  std::vector<std::string> warnings = report.traffic.warnings;
  if (report.comparison.oversized_events > 0) {
    warnings.push_back("No algorithm can admit a call that costs more than the limit: " +
                       counted(report.comparison.oversized_events, "call") + " here.");
  }
  return warnings;
}

std::string name_of_pick(const Report& report) {
  const Recommendation& pick = report.pick;
  if (report.comparison.needs_table) return fmt::format("{} in a KeyedLimiter", pick.algorithm);
  return fmt::format("{} on {}", pick.algorithm, type_name(pick.lock));
}

}  // namespace sluice::pick
