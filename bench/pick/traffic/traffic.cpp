#include "pick/traffic/traffic.hpp"

#include <algorithm>
#include <utility>

namespace sluice::pick {
namespace {

struct TimedPosition {
  Duration time;
  std::size_t position;
};

using TimeOrder = std::vector<TimedPosition>;

/// A stable merge sort that merges only where two halves overlap. Servers log a call when it ends,
/// so most logs are nearly in order, and this takes nearly linear time on them.
void sort_nearly_ordered(TimeOrder::iterator first, TimeOrder::iterator last) {
  constexpr std::ptrdiff_t short_run = 32;
  const auto is_earlier = [](const TimedPosition& left, const TimedPosition& right) {
    return left.time < right.time;
  };
  if (last - first <= short_run) {
    for (auto next = first; next != last; ++next) {
      for (auto at = next; at != first && is_earlier(*at, *(at - 1)); --at)
        std::iter_swap(at, at - 1);
    }
    return;
  }
  const auto middle = first + (last - first) / 2;
  sort_nearly_ordered(first, middle);
  sort_nearly_ordered(middle, last);
  std::inplace_merge(std::upper_bound(first, middle, *middle, is_earlier), middle,
                     std::lower_bound(middle, last, *(middle - 1), is_earlier), is_earlier);
}

template <class Item>
void rearrange(std::vector<Item>& items, const TimeOrder& order) {
  std::vector<Item> arranged;
  arranged.reserve(order.size());
  for (const TimedPosition& next : order)
    arranged.push_back(items[next.position]);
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
  TimeOrder order;
  order.reserve(events_.size());
  for (const Event& event : events_)
    order.push_back({event.time, order.size()});
  sort_nearly_ordered(order.begin(), order.end());
  rearrange(events_, order);
  for (Attribute& attribute : attributes_)
    rearrange(attribute.value_of_event, order);
}

Traffic TrafficBuilder::finish(std::string source, std::string reading) && {
  std::erase_if(attributes_, [](const Attribute& one) { return one.value_of_event.empty(); });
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

}  // namespace sluice::pick
