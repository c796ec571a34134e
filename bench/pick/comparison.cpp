#include "pick/comparison.hpp"

#include <algorithm>
#include <iterator>
#include <span>
#include <stdexcept>

#include "pick/replay.hpp"

namespace sluice::pick {
namespace {

constexpr std::size_t calls_checked_on_atomic = 500'000;

/// The first calls of the first keys: all of a small log, and a bounded part of a large one.
EventsByKey sample_of(const EventsByKey& groups) {
  EventsByKey sample;
  std::size_t room = calls_checked_on_atomic;
  for (auto positions = groups.begin(); positions != groups.end() && room > 0; ++positions) {
    const std::size_t taken = std::min(room, positions->size());
    sample.emplace_back(positions->begin(),
                        positions->begin() + static_cast<std::ptrdiff_t>(taken));
    room -= taken;
  }
  return sample;
}

bool agree_on(const EventsByKey& groups, const Verdicts& one, const Verdicts& other) {
  return std::all_of(groups.begin(), groups.end(), [&](const auto& positions) {
    return std::all_of(positions.begin(), positions.end(),
                       [&](std::size_t position) { return one[position] == other[position]; });
  });
}

AlgorithmResult evaluate(const Traffic& traffic, const EventsByKey& groups, std::string_view name,
                         const Rule& rule, const KeyedReplay& keyed) {
  const AnyAlgorithm algorithm = make_algorithm(name, rule);
  // One set of figures is shown for the table and for both locks, so it must be true of all.
  const auto costs_on = [&](LockKind lock, const EventsByKey& calls) -> std::optional<LockCosts> {
    const std::optional<Replay> alone = replay(traffic, calls, algorithm, lock);
    if (!alone) return std::nullopt;
    if (!agree_on(calls, alone->verdicts, keyed.verdicts)) {
      throw std::logic_error{std::string{name} + " decided differently with and without a table"};
    }
    return LockCosts{.state_bytes = alone->state_bytes};
  };
  // Atomic's state has one size from the start, so a sample shows it.
  return {.name = name,
          .figures = judge(traffic, groups, keyed.verdicts, rule.rate),
          .mutex = costs_on(LockKind::mutex, groups).value(),
          .atomic = costs_on(LockKind::atomic, sample_of(groups)),
          .table = keyed.table,
          .waits = keyed.waits};
}

/// The tables come first, so that none is in memory together with the events by key.
template <class BeginStep>
std::vector<AlgorithmResult> evaluate_all(const Traffic& traffic,
                                          std::span<const std::string_view> names, const Rule& rule,
                                          BeginStep begin_step) {
  std::vector<KeyedReplay> keyed;
  for (const std::string_view name : names) {
    begin_step();
    keyed.push_back(replay_keyed(traffic, make_algorithm(name, rule)));
  }
  const EventsByKey groups = group_by_key(traffic);
  std::vector<AlgorithmResult> results;
  for (const std::string_view name : names) {
    begin_step();
    results.push_back(evaluate(traffic, groups, name, rule, keyed.at(results.size())));
  }
  return results;
}

/// Returns how many runs each was timed for.
int add_speeds(std::span<AlgorithmResult> results, std::int64_t buckets, std::int64_t events,
               Duration budget) {
  std::vector<SpeedCase> cases;
  for (const AlgorithmResult& result : results) {
    cases.push_back({result.name, LockKind::mutex});
    if (result.atomic) cases.push_back({result.name, LockKind::atomic});
  }
  const SpeedResults measured = measure_speeds(cases, buckets, budget);

  auto next_speed = measured.speeds.begin();
  for (AlgorithmResult& result : results) {
    const double admitted_share = static_cast<double>(result.figures.admitted) /
                                  static_cast<double>(std::max<std::int64_t>(events, 1));
    const auto take_speed = [&](LockCosts& costs) {
      costs.speed = *next_speed++;
      costs.ns_per_call =
          admitted_share * costs.speed.admit_ns + (1 - admitted_share) * costs.speed.deny_ns;
    };
    take_speed(result.mutex);
    if (result.atomic) take_speed(*result.atomic);
  }
  return measured.runs;
}

}  // namespace

Comparison compare(const Traffic& traffic, const Rule& rule, Duration speed_budget,
                   const CompareOptions& options) {
  Comparison comparison{.rule = rule,
                        .source = traffic.source,
                        .reading = traffic.reading,
                        .events = std::ssize(traffic.events),
                        .keys = std::ssize(traffic.keys),
                        .needs_table = traffic.keys_are_clients && traffic.keys.size() > 1,
                        .warnings = traffic.warnings,
                        .skipped_rows = traffic.skipped_rows};
  comparison.oversized_events =
      std::count_if(traffic.events.begin(), traffic.events.end(),
                    [&](const Event& event) { return event.cost > rule.rate.limit(); });

  std::size_t steps_done = 0;
  const auto begin_step = [&] {
    if (options.on_step) options.on_step(steps_done++);
  };
  comparison.algorithms = evaluate_all(traffic, AnyAlgorithm::names, rule, begin_step);
  begin_step();
  comparison.enough_buckets = find_enough_buckets(traffic, rule.rate);

  const std::int64_t buckets = comparison.enough_buckets.strict_ring.value_or(rule.buckets);
  if (options.tune_ring && buckets != rule.buckets) {
    constexpr std::string_view strict_ring = "ring_window_strict";
    std::vector<AlgorithmResult> tuned =
        evaluate_all(traffic, {&strict_ring, 1}, {rule.rate, buckets}, begin_step);
    add_speeds(tuned, buckets, comparison.events, speed_budget / std::ssize(AnyAlgorithm::names));
    comparison.tuned_ring = std::move(tuned.front());
  }
  comparison.speed_runs =
      add_speeds(comparison.algorithms, rule.buckets, comparison.events, speed_budget);
  return comparison;
}

}  // namespace sluice::pick
