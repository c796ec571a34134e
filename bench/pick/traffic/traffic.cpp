#include "pick/traffic/traffic.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <stdexcept>
#include <utility>

namespace sluice::pick {
namespace {

using TimeOrder = std::vector<std::uint32_t>;  // of positions

/// A stable merge sort that merges only where two halves overlap. Servers log a call when it ends,
/// so most logs are nearly in order, and this takes nearly linear time on them.
void sort_nearly_ordered(TimeOrder::iterator first, TimeOrder::iterator last,
                         const Duration* times) {
  constexpr std::ptrdiff_t short_run = 32;
  const auto is_earlier = [times](std::uint32_t left, std::uint32_t right) {
    return times[left] < times[right];
  };
  if (last - first <= short_run) {
    for (auto next = first; next != last; ++next) {
      for (auto at = next; at != first && is_earlier(*at, *(at - 1)); --at)
        std::iter_swap(at, at - 1);
    }
    return;
  }
  const auto middle = first + (last - first) / 2;
  sort_nearly_ordered(first, middle, times);
  sort_nearly_ordered(middle, last, times);
  std::inplace_merge(std::upper_bound(first, middle, *middle, is_earlier), middle,
                     std::lower_bound(middle, last, *(middle - 1), is_earlier), is_earlier);
}

template <class Item>
void rearrange(std::vector<Item>& items, const TimeOrder& order) {
  std::vector<Item> arranged;
  arranged.reserve(order.size());
  for (const std::uint32_t position : order)
    arranged.push_back(items[position]);
  items = std::move(arranged);
}

}  // namespace

const AttributeColumn* Traffic::find_attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &AttributeColumn::name);
  return found == attributes.end() ? nullptr : &*found;
}

void TrafficBuilder::add(Duration time, std::string_view key, Cost cost) {
  if (events_.size() == UINT32_MAX) {
    throw std::runtime_error{"the log has over four billion calls; replay a part of it"};
  }
  events_.push_back({.time = time, .cost = cost, .key = 0});
  waiting_keys_[waiting_++] = key;
  if (waiting_ == waiting_keys_.size()) number_waiting_keys();
}

void TrafficBuilder::number_waiting_keys() {
  const auto ids = keys_.ids_of(std::span{waiting_keys_}.first(waiting_));
  for (std::size_t index = 0; index < waiting_; ++index)
    events_.set_key(events_.size() - waiting_ + index, ids[index]);
  waiting_ = 0;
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
  if (std::ranges::is_sorted(events_.times())) return;
  TimeOrder order(events_.size());
  std::iota(order.begin(), order.end(), std::uint32_t{0});
  sort_nearly_ordered(order.begin(), order.end(), events_.times().data());
  events_.rearrange_columns([&order](auto& column) { rearrange(column, order); });
  for (Attribute& attribute : attributes_)
    rearrange(attribute.value_of_event, order);
}

Traffic TrafficBuilder::finish(std::string source, std::string reading) && {
  number_waiting_keys();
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
