#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

/// An event, and its place in Traffic::events.
struct Call {
  Duration time;
  Cost cost;
  KeyId key;
  std::uint32_t position;
};

/// The calls of one key, in time order. There is at least one.
using Calls = std::span<const Call>;

/// The calls of some keys.
using Groups = std::span<const Calls>;

/// A copy of the events in which each key's lie together. Keys do not affect each other, so a
/// replay can take them one by one, and then reads memory in order however many are live.
class CallsByKey {
 public:
  explicit CallsByKey(const Traffic& traffic);

  /// Those of `groups` for which `is_kept` holds.
  template <class Predicate>
  CallsByKey(Groups groups, Predicate is_kept) {
    for (const Calls calls : groups) {
      for (const Call& call : calls) {
        if (is_kept(call)) calls_.push_back(call);
      }
    }
    find_groups();
  }

  CallsByKey(const CallsByKey&) = delete;
  CallsByKey& operator=(const CallsByKey&) = delete;
  ~CallsByKey() = default;

  /// By rising key. They are valid for as long as this is.
  [[nodiscard]] Groups groups() const { return groups_; }
  [[nodiscard]] std::int64_t call_count() const { return std::ssize(calls_); }

 private:
  void find_groups();

  std::vector<Call> calls_;
  std::vector<Calls> groups_;
};

}  // namespace sluice::pick
