#include "pick/traffic/calls_by_key.hpp"

#include <numeric>

namespace sluice::pick {

std::size_t call_count(Groups groups) {
  std::size_t count = 0;
  for (const Calls calls : groups)
    count += calls.size();
  return count;
}

CallsByKey::CallsByKey(const Traffic& traffic) {
  std::vector<std::uint32_t> next_place(traffic.keys.size());
  for (const Event& event : traffic.events)
    ++next_place[event.key];
  std::exclusive_scan(next_place.begin(), next_place.end(), next_place.begin(), std::uint32_t{0});

  calls_.resize(traffic.events.size());
  std::uint32_t position = 0;
  for (const Event& event : traffic.events) {
    calls_[next_place[event.key]++] = {std::bit_cast<Call::Halves>(event.time.count()), position++};
  }

  const Cost* const costs =
      traffic.events.costs().empty() ? nullptr : traffic.events.costs().data();
  groups_.reserve(traffic.keys.size());
  std::uint32_t first = 0;
  for (KeyId key = 0; key < next_place.size(); ++key) {
    const std::uint32_t count = next_place[key] - first;
    if (count > 0) groups_.emplace_back(key, std::span{calls_}.subspan(first, count), costs);
    first += count;
  }
}

}  // namespace sluice::pick
