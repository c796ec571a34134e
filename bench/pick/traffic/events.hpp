#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include <sluice/rate.hpp>

namespace sluice::pick {

/// An index into Traffic::keys.
using KeyId = std::uint32_t;

struct Event {
  Duration time;  ///< since the Unix epoch
  Cost cost;
  KeyId key;
};

/// A list of events, stored by column: 12 bytes each, and 8 more unless all cost 1.
class Events {
 public:
  /// For a range-based loop.
  struct Iterator {
    const Events* events;
    std::size_t position;

    Event operator*() const { return (*events)[position]; }
    void operator++() { ++position; }
    bool operator==(const Iterator&) const = default;
  };

  Events() = default;
  Events(std::initializer_list<Event> events) {
    for (const Event& event : events)
      push_back(event);
  }

  void push_back(const Event& event) {
    if (event.cost != 1 || !costs_.empty()) {
      costs_.resize(size(), 1);
      costs_.push_back(event.cost);
    }
    times_.push_back(event.time);
    keys_.push_back(event.key);
  }

  void set_key(std::size_t position, KeyId key) { keys_[position] = key; }

  [[nodiscard]] Event operator[](std::size_t position) const {
    return {times_[position], costs_.empty() ? 1 : costs_[position], keys_[position]};
  }
  [[nodiscard]] Event front() const { return (*this)[0]; }
  [[nodiscard]] Event back() const { return (*this)[size() - 1]; }
  [[nodiscard]] std::size_t size() const { return times_.size(); }
  [[nodiscard]] bool empty() const { return times_.empty(); }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size()}; }

  [[nodiscard]] std::span<const Duration> times() const { return times_; }
  /// Empty if all cost 1.
  [[nodiscard]] std::span<const Cost> costs() const { return costs_; }

  /// `change` must move the items of each vector in the same way.
  template <class Change>
  void rearrange_columns(Change change) {
    change(times_);
    change(keys_);
    if (!costs_.empty()) change(costs_);
  }

 private:
  std::vector<Duration> times_;
  std::vector<KeyId> keys_;
  std::vector<Cost> costs_;
};

}  // namespace sluice::pick
