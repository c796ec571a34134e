#include <nlohmann/json.hpp>

#include <cmath>

#include "pick/output.hpp"

namespace sluice::pick {
namespace {

using Json = nlohmann::ordered_json;

double to_hundredths(double number) {
  return std::round(number * 100) / 100;
}

Json json_of(const LockCosts& costs) {
  return {{"state_bytes", costs.state_bytes},
          {"ns_per_call", to_hundredths(costs.ns_per_call)},
          {"admit_ns", to_hundredths(costs.speed.admit_ns)},
          {"deny_ns", to_hundredths(costs.speed.deny_ns)}};
}

Json json_of(const AlgorithmResult& result) {
  return {{"admitted", result.figures.admitted},
          {"worst_window", result.figures.worst_window},
          {"over_limit", result.figures.over_limit},
          {"needless_denials", result.figures.needless_denials},
          {"peak_live_keys", result.table.peak_live_keys},
          {"table_bytes", result.table.bytes},
          {"mutex", json_of(result.mutex)},
          {"atomic", result.atomic ? json_of(*result.atomic) : Json{}}};
}

}  // namespace

std::string as_json(const Comparison& comparison, const Recommendation& recommendation) {
  Json algorithms;
  for (const AlgorithmResult& result : comparison.algorithms) {
    algorithms[std::string{result.name}] = json_of(result);
  }
  const Json document{{"source", comparison.source},
                      {"reading", comparison.reading},
                      {"limit", sluice::to_string(comparison.rule.rate)},
                      {"buckets", comparison.rule.buckets},
                      {"events", comparison.events},
                      {"keys", comparison.keys},
                      {"oversized_events", comparison.oversized_events},
                      {"timing",
                       {{"call", "allow()"},
                        {"clock", "SteadyClock"},
                        {"threads", 1},
                        {"best_of_runs", comparison.speed_runs},
                        {"calls_per_run", calls_per_run}}},
                      {"algorithms", algorithms},
                      {"recommendation",
                       {{"algorithm", recommendation.algorithm},
                        {"lock", type_name(recommendation.lock)},
                        {"reason", recommendation.reason},
                        {"code", recommendation.code}}}};
  return document.dump(2) + "\n";
}

}  // namespace sluice::pick
