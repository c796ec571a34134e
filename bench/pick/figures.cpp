#include "pick/figures.hpp"

#include <algorithm>

namespace sluice::pick {

Figures judge(const Traffic& traffic, const EventsByKey& groups, const Verdicts& verdicts,
              Rate rate) {
  Figures figures;
  for (const std::vector<std::size_t>& positions : groups) {
    Cost true_count = 0;
    auto oldest = positions.begin();
    for (const std::size_t position : positions) {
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

}  // namespace sluice::pick
