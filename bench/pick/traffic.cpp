#include "pick/traffic.hpp"

#include <algorithm>
#include <utility>

namespace sluice::pick {

void TrafficBuilder::add(Duration time, std::string_view key, Cost cost) {
  const auto next_id = static_cast<KeyId>(key_ids_.size());
  const KeyId id = key_ids_.try_emplace(std::string{key}, next_id).first->second;
  events_.push_back({.time = time, .cost = cost, .key = id});
}

Traffic TrafficBuilder::finish(std::string source, std::string reading) && {
  std::stable_sort(events_.begin(), events_.end(),
                   [](const Event& left, const Event& right) { return left.time < right.time; });
  std::vector<std::string> keys(key_ids_.size());
  for (const auto& [key, id] : key_ids_)
    keys[id] = key;
  return {.events = std::move(events_),
          .keys = std::move(keys),
          .source = std::move(source),
          .reading = std::move(reading)};
}

EventsByKey group_by_key(const Traffic& traffic) {
  EventsByKey groups(traffic.keys.size());
  for (std::size_t position = 0; position < traffic.events.size(); ++position) {
    groups[traffic.events[position].key].push_back(position);
  }
  return groups;
}

}  // namespace sluice::pick
