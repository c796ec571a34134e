#include "pick/recommendation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "pick/text.hpp"

namespace sluice::pick {
namespace {

// Even on a quiet machine, where the code happens to lie moves a timing by up to this share.
constexpr double least_noise = 0.1;
// Atomic must also be worth its memory.
constexpr std::size_t tolerated_growth = 4;
constexpr std::size_t negligible_bytes = 1024;

using Candidates = std::vector<const AlgorithmResult*>;

struct LockChoice {
  LockKind lock;
  std::string reason;
};

std::string bytes(std::size_t count) {
  return counted(static_cast<std::int64_t>(count), "byte");
}

bool is_accurate(const AlgorithmResult& result, const Comparison& comparison) {
  return result.figures.over_limit == 0 && denies_few_needlessly(result.figures, comparison.events);
}

bool holds_on_any_traffic(const AlgorithmResult& result) {
  return result.name == "sliding_log" || result.name == "ring_window_strict";
}

std::int64_t wrong_verdicts(const AlgorithmResult& result) {
  return result.figures.over_limit + result.figures.needless_denials;
}

/// Whether two timings differ by no more than their noise.
bool are_level(const LockCosts& one, const LockCosts& other) {
  const auto [faster, slower] = std::minmax(one.ns_per_call, other.ns_per_call);
  return slower - faster <=
         std::max({slower * least_noise, one.speed.noise_ns, other.speed.noise_ns});
}

LockChoice choose_lock(const AlgorithmResult& result, const Comparison& comparison, Goal goal) {
  if (comparison.needs_table) return {LockKind::mutex, ""};
  if (!comparison.rule.further_rates.empty()) return {LockKind::mutex, "Atomic has no AllOf."};
  if (!result.atomic) return {LockKind::mutex, "Atomic cannot hold so large a limit."};
  const LockCosts& mutex = result.mutex;
  const LockCosts& atomic = *result.atomic;
  const std::size_t affordable =
      goal == Goal::least_memory ? mutex.state_bytes
                                 : std::max(negligible_bytes, mutex.state_bytes * tolerated_growth);
  if (goal != Goal::fastest && atomic.state_bytes > affordable) {
    return {LockKind::mutex, fmt::format("Atomic would take {} against {} on Mutex.",
                                         bytes(atomic.state_bytes), bytes(mutex.state_bytes))};
  }
  if (goal == Goal::least_memory && atomic.state_bytes < mutex.state_bytes) {
    return {LockKind::atomic, fmt::format("Mutex would take {}.", bytes(mutex.state_bytes))};
  }
  if (are_level(atomic, mutex)) {
    return {LockKind::mutex,
            fmt::format("Atomic and Mutex are level here: {:.1f} and {:.1f} ns a call.",
                        atomic.ns_per_call, mutex.ns_per_call)};
  }
  const bool faster = atomic.ns_per_call < mutex.ns_per_call;
  return {faster ? LockKind::atomic : LockKind::mutex,
          fmt::format("Atomic is {} here: {:.1f} ns a call against {:.1f} on Mutex.",
                      faster ? "faster" : "slower", atomic.ns_per_call, mutex.ns_per_call)};
}

/// On the lock that the goal gives it.
LockCosts costs_of(const AlgorithmResult& result, const Comparison& comparison, Goal goal) {
  const bool on_atomic = choose_lock(result, comparison, goal).lock == LockKind::atomic;
  return on_atomic ? result.atomic.value_or(result.mutex) : result.mutex;
}

template <class Rank>
const AlgorithmResult& first_by(const Candidates& candidates, Rank rank) {
  return **std::min_element(candidates.begin(), candidates.end(),
                            [&](const AlgorithmResult* left, const AlgorithmResult* right) {
                              return rank(*left) < rank(*right);
                            });
}

/// Only the bucket has a burst, so to give one is to choose it, unless a goal is given too.
bool is_bucket_chosen(const Comparison& comparison, Goal goal) {
  return comparison.rule.burst && goal == Goal::balanced;
}

/// Speed counts only for the fastest, so for any other goal the same traffic gives the same pick.
const AlgorithmResult& choose_algorithm(const Comparison& comparison, Goal goal) {
  Candidates all;
  for (const AlgorithmResult& result : comparison.algorithms)
    all.push_back(&result);
  if (is_bucket_chosen(comparison, goal)) {
    return first_by(all, [](const AlgorithmResult& each) { return each.name != "token_bucket"; });
  }
  if (goal == Goal::fastest) {  // without the tuned ring, which was not timed beside the others
    const auto time = [&](const AlgorithmResult& result) {
      return costs_of(result, comparison, goal).ns_per_call;
    };
    const LockCosts best = costs_of(first_by(all, time), comparison, goal);
    return first_by(all, [&](const AlgorithmResult& result) {
      return std::tuple{!are_level(best, costs_of(result, comparison, goal)),
                        wrong_verdicts(result), time(result)};
    });
  }
  if (comparison.tuned_ring) all.push_back(&*comparison.tuned_ring);
  if (goal == Goal::least_memory) {
    return first_by(all, [&](const AlgorithmResult& result) {
      return std::tuple{costs_of(result, comparison, goal).state_bytes, wrong_verdicts(result)};
    });
  }
  if (goal == Goal::smoothest) {
    return first_by(all, [](const AlgorithmResult& result) {
      return std::tuple{result.waits.longest, result.waits.mean, result.mutex.state_bytes};
    });
  }
  return first_by(all, [&](const AlgorithmResult& result) {
    return std::tuple{goal == Goal::never_exceed && !holds_on_any_traffic(result),
                      !is_accurate(result, comparison), result.mutex.state_bytes,
                      result.figures.needless_denials};
  });
}

std::string merit_of(const AlgorithmResult& chosen, const Comparison& comparison, Goal goal) {
  if (is_bucket_chosen(comparison, goal)) return "No other algorithm has a --burst.";
  const LockCosts costs = costs_of(chosen, comparison, goal);
  if (goal == Goal::least_memory) {
    return fmt::format("None has less state ({}).", bytes(costs.state_bytes));
  }
  if (goal == Goal::fastest) {
    return fmt::format("It is the fastest, or level with that ({:.1f} ns a call).",
                       costs.ns_per_call);
  }
  if (goal == Goal::smoothest) {
    if (chosen.waits.longest == Duration{}) return "It made no call wait.";
    return fmt::format("A denied call waits at most {}, and {} on average; none does better.",
                       wait_text(chosen.waits.longest), wait_text(chosen.waits.mean));
  }
  if (goal == Goal::never_exceed) {
    return fmt::format(
        "Only the log and the strict ring hold the limit on any traffic. Of those with few "
        "needless denials, this has the least state ({}).",
        bytes(chosen.mutex.state_bytes));
  }
  const auto is_rival = [&](const AlgorithmResult& result) {
    return result.name != chosen.name && is_accurate(result, comparison);
  };
  if (std::none_of(comparison.algorithms.begin(), comparison.algorithms.end(), is_rival) &&
      !(comparison.tuned_ring && is_rival(*comparison.tuned_ring))) {
    return "Every other algorithm passed the limit or denied too many needlessly.";
  }
  return fmt::format(
      "Of those that held the limit with few needless denials, none has less state ({}).",
      bytes(chosen.mutex.state_bytes));
}

std::string limits_text(const Rule& rule) {
  std::string text = rule.further_rates.empty() ? "a limit of " : "limits of ";
  text += grouped(rule.rate.limit());
  for (const Rate rate : rule.further_rates)
    text += " and " + grouped(rate.limit());
  return text;
}

std::string record_of(const AlgorithmResult& chosen, const Comparison& comparison) {
  const Figures& figures = chosen.figures;
  if (!algorithms_differ(comparison) && figures.over_limit == 0) {
    return figures.admitted == comparison.events
               ? "The algorithms do not differ on this traffic, which never passes the limit; a "
                 "lower --limit would tell them apart."
               : "The algorithms do not differ in accuracy on this traffic.";
  }
  const std::string excess =
      figures.over_limit == 0
          ? "never passed the limit"
          : fmt::format("let one key have {} in a window, against {}",
                        worst_windows_text(figures, " and "), limits_text(comparison.rule));
  return fmt::format("On this traffic it {}, and needlessly denied {} of {}.", excess,
                     grouped(figures.needless_denials), counted(comparison.events, "call"));
}

std::string buckets_advice(const EnoughBuckets& enough) {
  const auto need = [](std::optional<std::int64_t> buckets) {
    return buckets ? counted(*buckets, "bucket") + (*buckets == 1 ? " is" : " are") + " enough"
                   : "not even 1,000 buckets are enough";
  };
  return fmt::format(
      "On this traffic {} for the ring to stay within {}% of the limit, and {} for the strict "
      "ring to have few needless denials.",
      need(enough.ring), tolerated_excess_percent, need(enough.strict_ring));
}

}  // namespace

std::string worst_windows_text(const Figures& figures, std::string_view separator) {
  std::string text = grouped(figures.worst_window);
  for (const Cost further : figures.further_worst_windows)
    text.append(separator).append(grouped(further));
  return text;
}

bool algorithms_differ(const Comparison& comparison) {
  const auto& all = comparison.algorithms;
  return std::any_of(all.begin(), all.end(), [&](const AlgorithmResult& result) {
    return result.figures != all.front().figures;
  });
}

Recommendation recommend(const Comparison& comparison, Goal goal) {
  const AlgorithmResult& chosen = choose_algorithm(comparison, goal);
  const LockChoice lock = choose_lock(chosen, comparison, goal);
  Rule rule = comparison.rule;
  if (comparison.tuned_ring && &chosen == &*comparison.tuned_ring) {
    rule.buckets = comparison.enough_buckets.strict_ring.value_or(rule.buckets);
  }

  std::string reason = record_of(chosen, comparison) + " " + merit_of(chosen, comparison, goal);
  if (chosen.figures.over_limit == 0 && !holds_on_any_traffic(chosen)) {
    reason += " Other traffic can take it past the limit; --prefer never-exceed rules that out.";
  }
  if (rule.burst && chosen.name != "token_bucket") reason += " It has no use for --burst.";
  if (!lock.reason.empty()) reason += " " + lock.reason;
  return {.algorithm = chosen.name,
          .lock = lock.lock,
          .reason = reason,
          .code = comparison.needs_table
                      ? keyed_declaration(chosen.name, rule, chosen.table.peak_live_keys)
                      : declaration(chosen.name, lock.lock, rule),
          .goal = goal,
          .buckets = rule.buckets,
          .buckets_advice = buckets_advice(comparison.enough_buckets),
          .result = chosen};
}

}  // namespace sluice::pick
