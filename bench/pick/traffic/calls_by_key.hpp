#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <vector>

#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

/// An event's time, and its place in Traffic::events. Its Calls know its key and cost.
struct Call {
  using Halves = std::array<std::uint32_t, 2>;

  Halves time_halves;  ///< since a Duration's alignment would pad each call from 12 bytes to 16
  std::uint32_t position;

  [[nodiscard]] Duration time() const {
    return Duration{std::bit_cast<Duration::rep>(time_halves)};
  }
};

/// The calls of one key, in time order. There is at least one.
class Calls {
 public:
  /// `costs` are by position, or null if all are 1.
  Calls(KeyId key, std::span<const Call> calls, const Cost* costs)
      : calls_{calls.data()},
        costs_{costs},
        size_{static_cast<std::uint32_t>(calls.size())},
        key_{key} {}

  [[nodiscard]] KeyId key() const { return key_; }
  [[nodiscard]] const Call* begin() const { return calls_; }
  [[nodiscard]] const Call* end() const { return calls_ + size_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const Call& front() const { return *calls_; }
  [[nodiscard]] const Call& operator[](std::size_t index) const { return calls_[index]; }
  [[nodiscard]] Calls first(std::size_t count) const { return {key_, {calls_, count}, costs_}; }

  [[nodiscard]] Cost cost_of(const Call& call) const {
    return costs_ == nullptr ? 1 : costs_[call.position];
  }
  [[nodiscard]] const Cost* costs() const { return costs_; }

 private:
  const Call* calls_;
  const Cost* costs_;
  std::uint32_t size_;
  KeyId key_;
};

/// The calls of some keys.
using Groups = std::span<const Calls>;

[[nodiscard]] std::size_t call_count(Groups groups);

/// A copy of the events in which each key's lie together. Keys do not affect each other, so a
/// replay can take them one by one, and then reads memory in order however many are live.
class CallsByKey {
 public:
  /// The traffic must outlive this.
  explicit CallsByKey(const Traffic& traffic);

  /// Those of `groups` for which `is_kept` holds.
  template <class Predicate>
  CallsByKey(Groups groups, Predicate is_kept) {
    calls_.reserve(
        call_count(groups));  // so that none moves; room that is not written takes no memory
    for (const Calls calls : groups) {
      const std::size_t first = calls_.size();
      std::copy_if(calls.begin(), calls.end(), std::back_inserter(calls_), is_kept);
      if (calls_.size() == first) continue;
      groups_.emplace_back(calls.key(), std::span{calls_}.subspan(first), calls.costs());
    }
  }

  CallsByKey(const CallsByKey&) = delete;
  CallsByKey& operator=(const CallsByKey&) = delete;
  ~CallsByKey() = default;

  /// By rising key. They are valid for as long as this is.
  [[nodiscard]] Groups groups() const { return groups_; }

 private:
  std::vector<Call> calls_;
  std::vector<Calls> groups_;
};

}  // namespace sluice::pick
