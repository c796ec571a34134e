#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <sluice/rate.hpp>
#include <sluice/units.hpp>

namespace sluice::pick {

/// An index into Traffic::keys.
using KeyId = std::uint32_t;

struct Event {
  Duration time;  ///< since the Unix epoch
  Cost cost;
  KeyId key;
};

struct Traffic {
  std::vector<Event> events;  ///< in time order; ties keep the order in which they came
  std::vector<std::string> keys;
  std::string source;                   ///< where it came from, as printable text
  std::string reading;                  ///< how that was understood, as printable text
  bool keys_are_clients = true;         ///< or else only separate trials of one limiter
  std::vector<std::string> warnings{};  ///< what the user should know of it, as printable text
  std::int64_t skipped_rows = 0;        ///< unreadable, and left out because a flag said so
};

/// Collects events in any order, and stores each key's text once.
class TrafficBuilder {
 public:
  void add(Duration time, std::string_view key, Cost cost);
  [[nodiscard]] Traffic finish(std::string source, std::string reading) &&;

 private:
  std::vector<Event> events_;
  std::unordered_map<std::string, KeyId> key_ids_;
};

/// For each key, the positions of its events in Traffic::events, in time order.
using EventsByKey = std::vector<std::vector<std::size_t>>;

[[nodiscard]] EventsByKey group_by_key(const Traffic& traffic);

}  // namespace sluice::pick
