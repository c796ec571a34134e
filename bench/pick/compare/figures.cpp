#include "pick/compare/figures.hpp"

#include <algorithm>

namespace sluice::pick {
namespace {

/// What one key was admitted in the last window of one rate.
struct TrueCount {
  Rate rate;
  Cost* highest;
  const Call* oldest = nullptr;
  Cost count = 0;

  bool has_room_for(Calls calls, const Call& call, const Verdicts& verdicts) {
    for (; call.time() - oldest->time() >= rate.window(); ++oldest) {
      if (verdicts[oldest->position]) count -= calls.cost_of(*oldest);
    }
    return calls.cost_of(call) == 0 || calls.cost_of(call) <= rate.limit() - count;
  }

  void add(Cost cost) {
    count += cost;
    *highest = std::max(*highest, count);
  }
};

}  // namespace

Figures judge(Groups groups, const Verdicts& verdicts, const Rule& rule, Figures figures) {
  figures.further_worst_windows.resize(rule.further_rates.size());
  std::vector<TrueCount> counts{{rule.rate, &figures.worst_window}};
  for (std::size_t index = 0; index < rule.further_rates.size(); ++index) {
    counts.push_back({rule.further_rates[index], &figures.further_worst_windows[index]});
  }
  for (const Calls calls : groups) {
    for (TrueCount& each : counts)
      each = {each.rate, each.highest, calls.begin()};
    for (const Call& call : calls) {
      const bool is_admitted = verdicts[call.position];
      bool has_room = true;
      for (TrueCount& each : counts) {
        if (!each.has_room_for(calls, call, verdicts)) has_room = false;
        if (is_admitted) each.add(calls.cost_of(call));
      }
      figures.admitted += is_admitted ? 1 : 0;
      figures.over_limit += is_admitted && !has_room ? 1 : 0;
      figures.needless_denials += !is_admitted && has_room ? 1 : 0;
    }
  }
  return figures;
}

bool denies_few_needlessly(const Figures& figures, std::int64_t events) {
  return figures.needless_denials * 100 <= events &&
         figures.needless_denials * 10 <= events - figures.admitted;
}

}  // namespace sluice::pick
