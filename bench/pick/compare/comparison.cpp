#include "pick/compare/comparison.hpp"

#include <algorithm>
#include <iterator>
#include <span>
#include <stdexcept>
#include <string>

#include "pick/compare/offered_load.hpp"
#include "pick/compare/replay.hpp"

namespace sluice::pick {
namespace {

constexpr std::size_t calls_checked_on_atomic = 100'000;

/// The first calls of the first keys, the busy ones first: all of a small log, and a bounded part
/// of a large one.
std::vector<Calls> sample_of(const BusyAndQuietKeys& keys) {
  std::vector<Calls> sample;
  std::size_t room = calls_checked_on_atomic;
  const auto take = [&](Groups groups) {
    for (auto calls = groups.begin(); calls != groups.end() && room > 0; ++calls) {
      sample.push_back(calls->first(std::min(room, calls->size())));
      room -= sample.back().size();
    }
  };
  take(keys.busy);
  std::ranges::for_each(keys.quiet, take);
  return sample;
}

/// All their calls are admitted, so a true count is what was offered.
Figures figures_of_quiet(const BusyAndQuietKeys& keys, const Rule& rule) {
  Figures figures{.further_worst_windows = std::vector<Cost>(rule.further_rates.size())};
  for (const Groups groups : keys.quiet) {
    for (const Calls calls : groups) {
      const auto raise = [calls](Cost& worst_window, Rate rate) {
        worst_window = std::max(worst_window, offered_peak(calls, rate.window()));
      };
      figures.admitted += std::ssize(calls);
      raise(figures.worst_window, rule.rate);
      for (std::size_t index = 0; index < rule.further_rates.size(); ++index)
        raise(figures.further_worst_windows[index], rule.further_rates[index]);
    }
  }
  return figures;
}

bool agree_on(Groups groups, const Verdicts& one, const Verdicts& other) {
  return std::all_of(groups.begin(), groups.end(), [&](Calls calls) {
    return std::all_of(calls.begin(), calls.end(), [&](const Call& call) {
      return one[call.position] == other[call.position];
    });
  });
}

bool needs_table(const Traffic& traffic) {
  return traffic.keys_are_clients && traffic.keys.size() > 1;
}

/// Evaluates algorithms at one rule's rates, and does once what is the same for all of them.
class Evaluator {
 public:
  Evaluator(const Traffic& traffic, Groups groups, const Rule& rule)
      : traffic_{&traffic},
        groups_{groups},
        keys_{separate_quiet_keys(groups, rule)},
        sample_{sample_of(keys_)},
        quiet_figures_{figures_of_quiet(keys_, rule)} {}

  [[nodiscard]] Groups busy_keys() const { return keys_.busy; }

  /// The quiet keys are replayed too, since they take memory.
  AlgorithmResult evaluate(std::string_view name, const Rule& rule) {
    const Replay replayed = replay(*traffic_, groups_, name, rule, live_spans_);
    AlgorithmResult result{
        .name = name,
        .figures = judge(keys_.busy, replayed.verdicts, rule, quiet_figures_),
        .mutex = {.state_bytes = replayed.state_bytes},
        .atomic = std::nullopt,
        .table = table_costs(*traffic_, live_spans_, replayed.verdicts, name, rule),
        .waits = replayed.waits};
    if (needs_table(*traffic_)) {
      result.mutex.state_bytes = key_bytes_in_a_table(groups_, replayed.verdicts, name, rule)
                                     .value_or(replayed.state_bytes);
    }
    // One set of figures is shown for both locks, so it must be true of both. Atomic's state has
    // one size from the start, so a sample shows it.
    if (const std::optional<Replay> atomic = replay_on_atomic(*traffic_, sample_, name, rule)) {
      if (!agree_on(sample_, atomic->verdicts, replayed.verdicts)) {
        throw std::logic_error{std::string{name} + " decided differently on Atomic"};
      }
      result.atomic = LockCosts{.state_bytes = atomic->state_bytes};
    }
    return result;
  }

 private:
  const Traffic* traffic_;
  Groups groups_;
  BusyAndQuietKeys keys_;
  std::vector<Calls> sample_;
  Figures quiet_figures_;
  LiveSpans live_spans_;
};

/// The highest cost that any algorithm can admit.
Cost dearest_admissible(const Rule& rule) {
  Cost dearest = std::max(rule.rate.limit(), rule.burst.value_or(0));
  for (const Rate rate : rule.further_rates)
    dearest = std::min(dearest, rate.limit());
  return dearest;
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

void size_rings(Comparison& comparison, const Traffic& traffic, Evaluator& evaluator,
                Duration speed_budget) {
  comparison.enough_buckets = find_enough_buckets(traffic, evaluator.busy_keys(), comparison.rule);
  Rule tuned = comparison.rule;
  tuned.buckets = comparison.enough_buckets.strict_ring.value_or(tuned.buckets);
  if (tuned.buckets == comparison.rule.buckets) return;
  AlgorithmResult ring = evaluator.evaluate("ring_window_strict", tuned);
  add_speeds({&ring, 1}, tuned.buckets, comparison.events,
             speed_budget / std::ssize(algorithm_names));
  comparison.tuned_ring = std::move(ring);
}

}  // namespace

Comparison compare(const Traffic& traffic, Groups groups, const Rule& rule, Duration speed_budget,
                   const CompareOptions& options) {
  Comparison comparison{.rule = rule,
                        .events = std::ssize(traffic.events),
                        .keys = std::ssize(traffic.keys),
                        .needs_table = needs_table(traffic)};
  const Cost dearest = dearest_admissible(rule);
  for (const Event& event : traffic.events)
    comparison.oversized_events += event.cost > dearest ? 1 : 0;

  std::size_t steps_done = 0;
  const auto begin_step = [&] {
    if (options.on_step) options.on_step(steps_done++);
  };
  Evaluator evaluator{traffic, groups, rule};
  for (const std::string_view name : algorithm_names) {
    begin_step();
    comparison.algorithms.push_back(evaluator.evaluate(name, rule));
  }
  begin_step();
  if (options.sizes_rings) size_rings(comparison, traffic, evaluator, speed_budget);
  comparison.speed_runs =
      add_speeds(comparison.algorithms, rule.buckets, comparison.events, speed_budget);
  return comparison;
}

}  // namespace sluice::pick
