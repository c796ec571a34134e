#include "pick/advice/recommendation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <tuple>

#include "pick/advice/declaration.hpp"
#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

// Even on a quiet machine, where the code happens to lie moves a timing by up to this share.
constexpr double least_noise = 0.1;
// Atomic must also be worth its memory.
constexpr std::size_t tolerated_growth = 4;
constexpr std::size_t negligible_bytes = 1024;
// A table must shrink by this much before its size is a reason to leave the default.
constexpr std::size_t notable_table_bytes = std::size_t{10} << 20;

/// Why an algorithm is to be preferred to the default.
struct Advantage {
  const AlgorithmResult* holder;
  std::string words;
};

struct LockChoice {
  LockKind lock;
  std::string reason;
};

std::string bytes(std::size_t count) {
  return counted(static_cast<std::int64_t>(count), "byte");
}

bool holds_on_any_traffic(const AlgorithmResult& result) {
  return result.name == "sliding_window" || result.name == "sliding_log" ||
         result.name == "ring_window_strict";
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

const AlgorithmResult& default_of(const Comparison& comparison) {
  return comparison.algorithms.front();
}

/// Of equals, the earlier: the default wins a tie.
template <class Rank>
const AlgorithmResult& first_by(const Comparison& comparison, Rank rank) {
  return *std::min_element(comparison.algorithms.begin(), comparison.algorithms.end(),
                           [&](const AlgorithmResult& left, const AlgorithmResult& right) {
                             return rank(left) < rank(right);
                           });
}

/// By over a tenth.
template <class Figure>
bool is_clearly_less(Figure figure, Figure usual) {
  return figure < usual - usual / 10;
}

Advantage advantage(const AlgorithmResult& holder, std::string_view what, const std::string& figure,
                    const std::string& usual) {
  return {&holder,
          fmt::format("{}: {}, against {} with {}.", what, figure, usual, default_algorithm)};
}

Advantage burst_advantage(const Comparison& comparison) {
  const AlgorithmResult& bucket = first_by(
      comparison, [](const AlgorithmResult& result) { return result.name != "token_bucket"; });
  return advantage(bucket, "It alone has a --burst",
                   counted(bucket.figures.admitted, "call") + " admitted",
                   grouped(default_of(comparison).figures.admitted));
}

/// It goes by all denials, since a needless one mostly leaves its room to a later call.
std::optional<Advantage> exactness_advantage(const Comparison& comparison) {
  const AlgorithmResult& log = first_by(
      comparison, [](const AlgorithmResult& result) { return result.name != "sliding_log"; });
  const std::int64_t denied = comparison.events - log.figures.admitted;
  const std::int64_t usual = comparison.events - default_of(comparison).figures.admitted;
  if (!is_clearly_less(denied, usual) || (usual - denied) * 1000 <= comparison.events) {
    return std::nullopt;
  }
  return advantage(log, "It is exact at any limit, and so denies fewer calls", grouped(denied),
                   grouped(usual));
}

std::optional<Advantage> table_advantage(const Comparison& comparison) {
  const auto is_fit = [&](const AlgorithmResult& result) {
    return holds_on_any_traffic(result) && denies_few_needlessly(result.figures, comparison.events);
  };
  const AlgorithmResult& least = first_by(comparison, [&](const AlgorithmResult& result) {
    return std::tuple{!is_fit(result), result.table.bytes};
  });
  const std::size_t usual = default_of(comparison).table.bytes;
  if (!is_fit(least) ||
      usual < least.table.bytes + std::max(least.table.bytes, notable_table_bytes)) {
    return std::nullopt;
  }
  return advantage(least, "Its table of keys is smaller", bytes(least.table.bytes), bytes(usual));
}

std::optional<Advantage> memory_advantage(const Comparison& comparison) {
  const auto state = [&](const AlgorithmResult& result) {
    return costs_of(result, comparison, Goal::least_memory).state_bytes;
  };
  const AlgorithmResult& least = first_by(comparison, [&](const AlgorithmResult& result) {
    return std::tuple{state(result), wrong_verdicts(result)};
  });
  const std::size_t usual = state(default_of(comparison));
  if (!is_clearly_less(state(least), usual)) return std::nullopt;
  return advantage(least, "It has the least state", bytes(state(least)), bytes(usual));
}

std::optional<Advantage> speed_advantage(const Comparison& comparison) {
  const auto costs = [&](const AlgorithmResult& result) {
    return costs_of(result, comparison, Goal::fastest);
  };
  const LockCosts best = costs(
      first_by(comparison, [&](const AlgorithmResult& each) { return costs(each).ns_per_call; }));
  const LockCosts usual = costs(default_of(comparison));
  if (are_level(best, usual)) return std::nullopt;
  const AlgorithmResult& fast = first_by(comparison, [&](const AlgorithmResult& result) {
    const LockCosts own = costs(result);
    return std::tuple{!are_level(best, own) || own.ns_per_call >= usual.ns_per_call,
                      wrong_verdicts(result), own.ns_per_call};
  });
  return advantage(fast, "It is faster", fmt::format("{:.1f} ns a call", costs(fast).ns_per_call),
                   fmt::format("{:.1f} ns", usual.ns_per_call));
}

std::optional<Advantage> wait_advantage(const Comparison& comparison) {
  const AlgorithmResult& least = first_by(comparison, [](const AlgorithmResult& result) {
    return std::tuple{result.waits.longest, result.waits.mean, result.mutex.state_bytes};
  });
  const Duration usual = default_of(comparison).waits.longest;
  if (!is_clearly_less(least.waits.longest, usual)) return std::nullopt;
  return advantage(least, "Its longest wait is the shortest", wait_text(least.waits.longest),
                   wait_text(usual));
}

/// Speed counts only for the fastest, so for any other goal the same traffic gives the same pick.
std::optional<Advantage> real_advantage(const Comparison& comparison, Goal goal) {
  if (goal == Goal::least_memory) return memory_advantage(comparison);
  if (goal == Goal::fastest) return speed_advantage(comparison);
  if (goal == Goal::smoothest) return wait_advantage(comparison);
  // Only the bucket has a burst, so to give one is to choose it, unless a goal is given too.
  if (goal == Goal::balanced && comparison.rule.burst) return burst_advantage(comparison);
  if (std::optional<Advantage> exactness = exactness_advantage(comparison)) return exactness;
  return table_advantage(comparison);
}

std::string merit_of_default(Goal goal) {
  const char* const rival = goal == Goal::least_memory ? "has clearly less state"
                            : goal == Goal::fastest    ? "is clearly faster"
                            : goal == Goal::smoothest  ? "has clearly shorter waits"
                                                       : "has a real advantage";
  return fmt::format(
      "It is the default and holds the limit on any traffic; no other algorithm {} here.", rival);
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
  const std::optional<Advantage> better = real_advantage(comparison, goal);
  const AlgorithmResult& chosen = better ? *better->holder : default_of(comparison);
  const LockChoice lock = choose_lock(chosen, comparison, goal);
  const Rule& rule = comparison.rule;

  std::string reason =
      record_of(chosen, comparison) + " " + (better ? better->words : merit_of_default(goal));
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
          .result = chosen};
}

}  // namespace sluice::pick
