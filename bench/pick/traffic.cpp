#include "pick/traffic.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace sluice::pick {
namespace {

template <class Item>
void rearrange(std::vector<Item>& items, const std::vector<std::size_t>& order) {
  std::vector<Item> arranged;
  arranged.reserve(order.size());
  for (const std::size_t position : order)
    arranged.push_back(items[position]);
  items = std::move(arranged);
}

}  // namespace

const AttributeColumn* Traffic::find_attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &AttributeColumn::name);
  return found == attributes.end() ? nullptr : &*found;
}

void TrafficBuilder::add(Duration time, std::string_view key, Cost cost) {
  events_.push_back({.time = time, .cost = cost, .key = keys_.id_of(key)});
}

std::size_t TrafficBuilder::attribute_named(std::string_view name) {
  auto found = std::ranges::find(attributes_, name, &Attribute::name);
  if (found == attributes_.end()) found = attributes_.insert(found, {.name = std::string{name}});
  return static_cast<std::size_t>(found - attributes_.begin());
}

void TrafficBuilder::set_attribute(std::size_t attribute, std::string_view value) {
  Attribute& column = attributes_[attribute];
  column.value_of_event.resize(events_.size(), AttributeColumn::missing);
  column.value_of_event.back() = column.values.id_of(value);
}

void TrafficBuilder::sort_by_time() {
  const auto is_earlier = [](const Event& left, const Event& right) {
    return left.time < right.time;
  };
  if (std::is_sorted(events_.begin(), events_.end(), is_earlier)) return;
  std::vector<std::size_t> order(events_.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::stable_sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    return is_earlier(events_[left], events_[right]);
  });
  rearrange(events_, order);
  for (Attribute& attribute : attributes_)
    rearrange(attribute.value_of_event, order);
}

Traffic TrafficBuilder::finish(std::string source, std::string reading) && {
  for (Attribute& attribute : attributes_)
    attribute.value_of_event.resize(events_.size(), AttributeColumn::missing);
  sort_by_time();
  Traffic traffic{.events = std::move(events_),
                  .keys = std::move(keys_).take_texts(),
                  .source = std::move(source),
                  .reading = std::move(reading)};
  for (Attribute& attribute : attributes_) {
    traffic.attributes.push_back({.name = std::move(attribute.name),
                                  .values = std::move(attribute.values).take_texts(),
                                  .value_of_event = std::move(attribute.value_of_event)});
  }
  return traffic;
}

EventsByKey group_by_key(const Traffic& traffic) {
  EventsByKey groups(traffic.keys.size());
  for (std::size_t position = 0; position < traffic.events.size(); ++position) {
    groups[traffic.events[position].key].push_back(position);
  }
  return groups;
}

}  // namespace sluice::pick
