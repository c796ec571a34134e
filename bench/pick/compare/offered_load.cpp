#include "pick/compare/offered_load.hpp"

namespace sluice::pick {

Cost offered_peak(Calls calls, Duration span) {
  Cost peak = 0;
  for_each_offered(calls, span, [&](Cost offered) { peak = std::max(peak, offered); });
  return peak;
}

BusyAndQuietKeys separate_quiet_keys(Groups groups, const Rule& rule) {
  std::vector<Rate> rates = rule.rates();
  if (rule.burst && *rule.burst < rule.rate.limit()) {
    rates.front() = {*rule.burst, rule.rate.window()};
  }
  BusyAndQuietKeys keys;
  // Room that is never written takes no memory, and growing would copy.
  keys.busy.reserve(groups.size());
  for (const Calls& calls : groups) {
    const bool is_busy = std::any_of(rates.begin(), rates.end(), [&](Rate rate) {
      return offered_peak(calls, 2 * rate.window()) > rate.limit();
    });
    if (is_busy) {
      keys.busy.push_back(calls);
    } else if (!keys.quiet.empty() && &keys.quiet.back().back() + 1 == &calls) {
      keys.quiet.back() = {keys.quiet.back().data(), &calls + 1};
    } else {
      keys.quiet.emplace_back(&calls, 1);
    }
  }
  return keys;
}

}  // namespace sluice::pick
