#include <nlohmann/json.hpp>

#include <chrono>
#include <cmath>
#include <optional>

#include "pick/advice/declaration.hpp"
#include "pick/report/output.hpp"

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
          {"further_worst_windows", result.figures.further_worst_windows},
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

Json json_of(const Routes& routes) {
  Json busiest = Json::array();
  for (const Route& route : routes.busiest) {
    busiest.push_back({{"method", route.method.empty() ? Json{} : Json(route.method)},
                       {"path", route.path},
                       {"calls", route.suggestions.calls},
                       {"clients", route.suggestions.clients},
                       {"suggestions", json_of(route.suggestions)}});
  }
  return {{"static_calls", routes.static_calls},
          {"health_calls", routes.health_calls},
          {"other_calls", routes.for_the_rest ? json_of(*routes.for_the_rest) : Json{}},
          {"busiest", busiest}};
}

Json json_of(const LimitReport& limit) {
  Json clients = Json::array();
  for (const HurtClient& client : limit.most_denied)
    clients.push_back({{"key", client.key}, {"denied", client.denied}});
  return {{"matched", limit.matched},
          {"denied", limit.denied},
          {"clients_denied", limit.clients_denied},
          {"most_denied", clients},
          {"shadow", limit.is_shadow},
          {"replayed", limit.is_replayed},
          {"missing_attributes", limit.missing_attributes},
          {"notes", limit.notes}};
}

/// The members about the traffic, and then the answer's.
std::string json_document(const Traffic& traffic, const Json& answer) {
  Json document{{"source", traffic.source},     {"reading", traffic.reading},
                {"warnings", traffic.warnings}, {"skipped_rows", traffic.skipped_rows},
                {"notices", traffic.notices},   {"events", traffic.events.size()},
                {"keys", traffic.keys.size()}};
  document.update(answer);
  // In ASCII, so that no key can steer the terminal that shows it.
  return document.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string as_json(const Report& report) {
  const Comparison& comparison = report.comparison;
  const Recommendation& recommendation = report.pick;
  Json further_limits = Json::array();
  for (const Rate rate : comparison.rule.further_rates)
    further_limits.push_back(sluice::to_string(rate));
  Json algorithms;
  for (const AlgorithmResult& result : comparison.algorithms) {
    algorithms[std::string{result.name}] = json_of(result);
  }
  const Json answer{
      {"suggestions", report.suggestions ? json_of(*report.suggestions) : Json{}},
      {"routes", report.routes ? json_of(*report.routes) : Json{}},
      {"limit", sluice::to_string(comparison.rule.rate)},
      {"further_limits", further_limits},
      {"burst", number_or_null(comparison.rule.burst)},
      {"buckets", comparison.rule.buckets},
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
        {"buckets", comparison.rule.buckets},
        {"prefer", goal_names.at(static_cast<std::size_t>(recommendation.goal))},
        {"reason", recommendation.reason},
        {"code", recommendation.code}}},
      {"most_denied", json_of(recommendation.result.waits.most_denied)}};
  return json_document(report.traffic, answer);
}

std::string as_json(const PolicyReport& report) {
  Json limits;
  for (const LimitReport& limit : report.limits)
    limits[limit.name] = json_of(limit);
  const Json policy{{"file", report.file},     {"requests", report.traffic.events.size()},
                    {"exempt", report.exempt}, {"admitted", report.admitted},
                    {"denied", report.denied}, {"clients_denied", report.clients_denied},
                    {"notes", report.notes},   {"limits", limits}};
  return json_document(report.traffic, {{"policy", policy}});
}

}  // namespace sluice::pick
