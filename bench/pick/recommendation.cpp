#include "pick/recommendation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <tuple>

#include <sluice/keyed_limiter.hpp>

#include "pick/text.hpp"

namespace sluice::pick {
namespace {

constexpr std::int64_t tolerated_denials_percent = 1;

// Atomic must be faster by more than the noise of the timing, and worth its memory.
constexpr double clearly_faster = 0.95;
constexpr std::size_t tolerated_growth = 4;
constexpr std::size_t negligible_bytes = 1024;

struct LockChoice {
  LockKind lock;
  std::string reason;
};

std::string bytes(std::size_t count) {
  return counted(static_cast<std::int64_t>(count), "byte");
}

bool is_accurate(const AlgorithmResult& result, const Comparison& comparison) {
  return result.figures.over_limit == 0 &&
         result.figures.needless_denials * 100 <= comparison.events * tolerated_denials_percent;
}

/// Speed plays no part, so the same traffic always gives the same algorithm.
const AlgorithmResult& choose_algorithm(const Comparison& comparison) {
  const auto rank = [&](const AlgorithmResult& result) {
    return std::tuple{!is_accurate(result, comparison), result.mutex.state_bytes,
                      result.figures.needless_denials};
  };
  return *std::min_element(comparison.algorithms.begin(), comparison.algorithms.end(),
                           [&](const AlgorithmResult& left, const AlgorithmResult& right) {
                             return rank(left) < rank(right);
                           });
}

std::string algorithm_reason(const AlgorithmResult& chosen, const Comparison& comparison) {
  const auto& all = comparison.algorithms;
  const std::string state = bytes(chosen.mutex.state_bytes);
  if (std::all_of(all.begin(), all.end(), [&](const AlgorithmResult& result) {
        return result.figures.admitted == comparison.events && result.figures.over_limit == 0;
      })) {
    return fmt::format(
        "This traffic never passes the limit, so accuracy cannot tell the algorithms apart, and "
        "none has less state ({}). Try a lower --limit to see them differ.",
        state);
  }
  const auto accurate = std::count_if(all.begin(), all.end(), [&](const AlgorithmResult& result) {
    return is_accurate(result, comparison);
  });
  const std::string record =
      fmt::format("On this traffic it never passed the limit, and needlessly denied {} of {}.",
                  grouped(chosen.figures.needless_denials), counted(comparison.events, "call"));
  if (accurate == 1) {
    return fmt::format("{} Every other algorithm passed the limit or needlessly denied over {}%.",
                       record, tolerated_denials_percent);
  }
  return fmt::format(
      "{} Of the {} algorithms that held the limit with at most {}% needless denials, none has "
      "less state ({}).",
      record, accurate, tolerated_denials_percent, state);
}

LockChoice choose_lock(const AlgorithmResult& result) {
  if (!result.atomic) return {LockKind::mutex, "Atomic cannot hold so large a limit."};
  const LockCosts& mutex = result.mutex;
  const LockCosts& atomic = *result.atomic;
  if (atomic.state_bytes > std::max(negligible_bytes, mutex.state_bytes * tolerated_growth)) {
    return {LockKind::mutex, fmt::format("Atomic would take {} against {} on Mutex.",
                                         bytes(atomic.state_bytes), bytes(mutex.state_bytes))};
  }
  const bool faster = atomic.ns_per_call < mutex.ns_per_call * clearly_faster;
  return {
      faster ? LockKind::atomic : LockKind::mutex,
      fmt::format("Atomic is {} here: {:.1f} ns a call against {:.1f} on Mutex.",
                  faster ? "faster" : "not clearly faster", atomic.ns_per_call, mutex.ns_per_call)};
}

struct Spelling {
  std::string_view algorithm;
  std::string_view type;
  bool has_buckets = false;
  std::string_view more_options{};
};

const Spelling& spelling_of(std::string_view algorithm) {
  static constexpr std::array<Spelling, AnyAlgorithm::names.size()> spellings{
      {{"fixed_window", "FixedWindow"},
       {"sliding_log", "SlidingLog"},
       {"ring_window", "RingWindow", true},
       {"ring_window_strict", "RingWindow", true, ", .strict = true"},
       {"weighted_window", "WeightedWindow"},
       {"token_bucket", "TokenBucket"}}};
  for (const Spelling& spelling : spellings) {
    if (spelling.algorithm == algorithm) return spelling;
  }
  throw std::invalid_argument{"no algorithm is named " + excerpt(algorithm)};
}

/// The algorithm as a C++ expression.
std::string construction(const Spelling& spelling, const Rule& rule) {
  const std::string options =
      spelling.has_buckets
          ? fmt::format(", {{.buckets = {}{}}}", rule.buckets, spelling.more_options)
          : "";
  return fmt::format("sluice::{}{{sluice::Rate::parse(\"{}\"){}}}", spelling.type,
                     sluice::to_string(rule.rate), options);
}

/// Leaves room for twice the peak, where the default does not.
std::string keyed_declaration(const AlgorithmResult& chosen, const Rule& rule) {
  const Spelling& spelling = spelling_of(chosen.name);
  const std::size_t room = 2 * static_cast<std::size_t>(chosen.table.peak_live_keys);
  const std::string options = room > KeyedLimiterOptions<FixedWindow>{}.max_keys
                                  ? fmt::format(", {{.max_keys = {}}}", room)
                                  : "";
  return fmt::format("sluice::KeyedLimiter<std::string, sluice::{}> limiter{{{}{}}};",
                     spelling.type, construction(spelling, rule), options);
}

}  // namespace

Recommendation recommend(const Comparison& comparison) {
  const AlgorithmResult& chosen = choose_algorithm(comparison);
  if (comparison.needs_table) {
    return {.algorithm = chosen.name,
            .lock = LockKind::mutex,
            .reason = algorithm_reason(chosen, comparison) + " A table of keys cannot use Atomic.",
            .code = keyed_declaration(chosen, comparison.rule)};
  }
  const LockChoice lock = choose_lock(chosen);
  return {.algorithm = chosen.name,
          .lock = lock.lock,
          .reason = algorithm_reason(chosen, comparison) + " " + lock.reason,
          .code = declaration(chosen.name, lock.lock, comparison.rule)};
}

std::string declaration(std::string_view algorithm, LockKind lock, const Rule& rule) {
  const Spelling& spelling = spelling_of(algorithm);
  return fmt::format(
      "sluice::RateLimiter<sluice::{}, sluice::SteadyClock, sluice::{}> limiter{{{}}};",
      spelling.type, type_name(lock), construction(spelling, rule));
}

std::string_view type_name(LockKind lock) {
  return lock == LockKind::mutex ? "Mutex" : "Atomic";
}

}  // namespace sluice::pick
