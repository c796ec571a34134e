#include "pick/comparison.hpp"

#include <algorithm>
#include <iterator>
#include <stdexcept>

#include "pick/replay.hpp"

namespace sluice::pick {
namespace {

AlgorithmResult evaluate(const Traffic& traffic, const EventsByKey& groups, std::string_view name,
                         const Rule& rule) {
  const AnyAlgorithm algorithm = make_algorithm(name, rule);
  const KeyedReplay keyed = replay_keyed(traffic, algorithm);
  // One set of figures is shown for the table and for both locks, so it must be true of all.
  const auto costs_on = [&](LockKind lock) -> std::optional<LockCosts> {
    const std::optional<Replay> alone = replay(traffic, groups, algorithm, lock);
    if (!alone) return std::nullopt;
    if (alone->verdicts != keyed.verdicts) {
      throw std::logic_error{std::string{name} + " decided differently with and without a table"};
    }
    return LockCosts{.state_bytes = alone->state_bytes};
  };
  return {.name = name,
          .figures = judge(traffic, groups, keyed.verdicts, rule.rate),
          .mutex = costs_on(LockKind::mutex).value(),
          .atomic = costs_on(LockKind::atomic),
          .table = keyed.table};
}

void add_speeds(Comparison& comparison, Duration budget) {
  std::vector<SpeedCase> cases;
  for (const AlgorithmResult& result : comparison.algorithms) {
    cases.push_back({result.name, LockKind::mutex});
    if (result.atomic) cases.push_back({result.name, LockKind::atomic});
  }
  const SpeedResults measured = measure_speeds(cases, comparison.rule.buckets, budget);
  comparison.speed_runs = measured.runs;

  auto next_speed = measured.speeds.begin();
  for (AlgorithmResult& result : comparison.algorithms) {
    const double admitted_share = static_cast<double>(result.figures.admitted) /
                                  static_cast<double>(std::max<std::int64_t>(comparison.events, 1));
    const auto take_speed = [&](LockCosts& costs) {
      costs.speed = *next_speed++;
      costs.ns_per_call =
          admitted_share * costs.speed.admit_ns + (1 - admitted_share) * costs.speed.deny_ns;
    };
    take_speed(result.mutex);
    if (result.atomic) take_speed(*result.atomic);
  }
}

}  // namespace

Comparison compare(const Traffic& traffic, const Rule& rule, Duration speed_budget) {
  Comparison comparison{.rule = rule,
                        .source = traffic.source,
                        .reading = traffic.reading,
                        .events = std::ssize(traffic.events),
                        .keys = std::ssize(traffic.keys),
                        .needs_table = traffic.keys_are_clients && traffic.keys.size() > 1};
  comparison.oversized_events =
      std::count_if(traffic.events.begin(), traffic.events.end(),
                    [&](const Event& event) { return event.cost > rule.rate.limit(); });
  const EventsByKey groups = group_by_key(traffic);
  for (const std::string_view name : AnyAlgorithm::names) {
    comparison.algorithms.push_back(evaluate(traffic, groups, name, rule));
  }
  add_speeds(comparison, speed_budget);
  return comparison;
}

}  // namespace sluice::pick
