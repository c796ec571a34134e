#pragma once

#include <algorithm>
#include <vector>

#include "pick/compare/rule.hpp"
#include "pick/traffic/calls_by_key.hpp"

// What the keys offered, whatever a limiter would make of it.
namespace sluice::pick {

/// Stands for any demand that no limit covers.
inline constexpr Cost past_any_limit = Rate::max_limit + 1;

/// Calls `visit` at each of a key's calls with the cost that it offered in the span up to then.
template <class Visit>
void for_each_offered(Calls calls, Duration span, Visit visit) {
  const auto cost_of = [calls](const Call& call) {
    return std::min(calls.cost_of(call), past_any_limit);
  };
  Cost offered = 0;
  const Call* oldest = calls.begin();
  for (const Call& call : calls) {
    offered += cost_of(call);
    // The sum cannot overflow: a call also leaves it once the later ones pass any limit alone.
    while (call.time() - oldest->time() >= span || offered - cost_of(*oldest) >= past_any_limit) {
      offered -= cost_of(*oldest++);
    }
    visit(std::min(offered, past_any_limit));
  }
}

/// The most that one key offered in any span of that length.
[[nodiscard]] Cost offered_peak(Calls calls, Duration span);

struct BusyAndQuietKeys {
  std::vector<Calls> busy;    ///< those that may be denied, or pass the limit
  std::vector<Groups> quiet;  ///< in runs; every algorithm admits all their calls, and rightly
};

/// No algorithm looks back further than two windows, so a key that stays within the limit for any
/// such span is quiet.
[[nodiscard]] BusyAndQuietKeys separate_quiet_keys(Groups groups, const Rule& rule);

}  // namespace sluice::pick
