#include "pick/traffic/calls_by_key.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <stdexcept>

namespace sluice::pick {

CallsByKey::CallsByKey(const Traffic& traffic) {
  if (traffic.events.size() > std::numeric_limits<std::uint32_t>::max()) {
    throw std::runtime_error{"the log has over four billion calls; replay a part of it"};
  }
  std::vector<std::uint32_t> next_place(traffic.keys.size());
  for (const Event& event : traffic.events)
    ++next_place[event.key];
  std::exclusive_scan(next_place.begin(), next_place.end(), next_place.begin(), std::uint32_t{0});

  calls_.resize(traffic.events.size());
  std::uint32_t position = 0;
  for (const Event& event : traffic.events) {
    calls_[next_place[event.key]++] = {event.time, event.cost, event.key, position++};
  }
  find_groups();
}

void CallsByKey::find_groups() {
  for (auto first = calls_.begin(); first != calls_.end();) {
    const auto last =
        std::find_if(first, calls_.end(), [&](const Call& call) { return call.key != first->key; });
    groups_.emplace_back(first, last);
    first = last;
  }
}

}  // namespace sluice::pick
