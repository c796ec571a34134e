#include "pick/figures.hpp"

#include <algorithm>

#include "pick/read_ahead.hpp"

namespace sluice::pick {

Figures judge(const Traffic& traffic, const EventsByKey& groups, const Verdicts& verdicts,
              Rate rate) {
  Figures figures;
  ReadAhead ahead{traffic, groups};
  for (const auto& positions : groups) {
    Cost true_count = 0;
    auto oldest = positions.begin();
    for (const std::size_t position : positions) {
      ahead.step();
      const Event& event = traffic.events[position];
      for (; event.time - traffic.events[*oldest].time >= rate.window(); ++oldest) {
        if (verdicts[*oldest]) true_count -= traffic.events[*oldest].cost;
      }
      const bool has_room = event.cost == 0 || event.cost <= rate.limit() - true_count;
      if (verdicts[position]) {
        true_count += event.cost;
        ++figures.admitted;
        figures.worst_window = std::max(figures.worst_window, true_count);
        if (!has_room) ++figures.over_limit;
      } else if (has_room) {
        ++figures.needless_denials;
      }
    }
  }
  return figures;
}

bool denies_few_needlessly(const Figures& figures, std::int64_t events) {
  return figures.needless_denials * 100 <= events &&
         figures.needless_denials * 10 <= events - figures.admitted;
}

}  // namespace sluice::pick
