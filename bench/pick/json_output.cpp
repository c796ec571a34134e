#include <nlohmann/json.hpp>

#include <chrono>
#include <cmath>
#include <optional>

#include "pick/output.hpp"

namespace sluice::pick {
namespace {

using Json = nlohmann::ordered_json;

double to_hundredths(double number) {
  return std::round(number * 100) / 100;
}

double in_seconds(Duration length) {
  return std::chrono::duration<double>{length}.count();
}

Json number_or_null(std::optional<std::int64_t> number) {
  return number ? Json(*number) : Json{};
}

Json json_of(const Suggestions& suggestions) {
  const auto rate = [&](Cost limit) { return sluice::to_string(Rate{limit, suggestions.window}); };
  Json limits = Json::array();
  for (const SuggestedLimit& each : suggestions.limits) {
    limits.push_back({{"untouched_percent", each.clients_per_mille / 10.0},
                      {"limit", rate(each.limit)},
                      {"clients_touched", each.clients_touched}});
  }
  const std::optional<Cost> for_calls = suggestions.limit_for_most_calls;
  return {{"limits", limits},
          {"limit_for_most_calls", for_calls ? Json(rate(*for_calls)) : Json{}}};
}

Json json_of(const std::vector<DeniedClient>& clients) {
  Json list = Json::array();
  for (const DeniedClient& client : clients) {
    list.push_back({{"key", client.key},
                    {"calls", client.calls},
                    {"denied", client.denied},
                    {"longest_wait_s", in_seconds(client.longest_wait)},
                    {"total_wait_s", in_seconds(client.total_wait)}});
  }
  return list;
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
          {"clients_denied", result.waits.clients_denied},
          {"longest_wait_s", in_seconds(result.waits.longest)},
          {"mean_wait_s", in_seconds(result.waits.mean)},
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
  const Json document{
      {"source", comparison.source},
      {"reading", comparison.reading},
      {"warnings", comparison.warnings},
      {"skipped_rows", comparison.skipped_rows},
      {"suggestions", comparison.suggestions ? json_of(*comparison.suggestions) : Json{}},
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
      {"algorithms_differ", algorithms_differ(comparison)},
      {"enough_buckets",
       {{"ring_window", number_or_null(comparison.enough_buckets.ring)},
        {"ring_window_strict", number_or_null(comparison.enough_buckets.strict_ring)}}},
      {"tuned_ring", comparison.tuned_ring ? json_of(*comparison.tuned_ring) : Json{}},
      {"recommendation",
       {{"algorithm", recommendation.algorithm},
        {"lock", type_name(recommendation.lock)},
        {"buckets", recommendation.buckets},
        {"prefer", goal_names.at(static_cast<std::size_t>(recommendation.goal))},
        {"reason", recommendation.reason},
        {"code", recommendation.code}}},
      {"most_denied", json_of(recommendation.result.waits.most_denied)}};
  // In ASCII, so that no key can steer the terminal that shows it.
  return document.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace sluice::pick
