#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/rate.hpp>

#include "pick/traffic/dictionary.hpp"
#include "pick/traffic/events.hpp"

namespace sluice::pick {

/// One further field of a log, such as `path`, with each of its values stored once.
struct AttributeColumn {
  static constexpr std::uint32_t missing = UINT32_MAX;

  std::string name;
  std::vector<std::string> values;
  std::vector<std::uint32_t> value_of_event;  ///< beside Traffic::events: into `values`, or missing
};

struct Traffic {
  Events events;  ///< in time order; ties keep the order in which they came
  std::vector<std::string> keys;
  std::string source;                   ///< where it came from, as printable text
  std::string reading;                  ///< how that was understood, as printable text
  bool keys_are_clients = true;         ///< or else only separate trials of one limiter
  std::vector<std::string> warnings{};  ///< what the user should know of it, as printable text
  std::int64_t skipped_rows = 0;        ///< unreadable, and left out because a flag said so
  std::vector<AttributeColumn> attributes{};  ///< those that were asked for and that the log has
  std::int64_t notices = 0;                   ///< lines of the server's own, which are no calls
  std::vector<std::string> key_attributes{};  ///< that make the keys, such as `address`

  /// Null if the log lacks it, or if it was not asked for.
  [[nodiscard]] const AttributeColumn* find_attribute(std::string_view name) const;
};

/// Collects events in any order, and stores each key's text once.
class TrafficBuilder {
 public:
  void add(Duration time, std::string_view key, Cost cost);

  /// The number by which set_attribute() knows this name. Its values start as missing.
  [[nodiscard]] std::size_t attribute_named(std::string_view name);

  /// Of the event that was added last.
  void set_attribute(std::size_t attribute, std::string_view value);

  [[nodiscard]] Traffic finish(std::string source, std::string reading) &&;

 private:
  struct Attribute {
    std::string name;
    Dictionary values{};
    std::vector<std::uint32_t> value_of_event{};
  };

  void number_waiting_keys();
  void sort_by_time();

  Events events_;
  Dictionary keys_;
  std::array<std::string, Dictionary::batch_size> waiting_keys_;  // of the last events
  std::size_t waiting_ = 0;
  std::vector<Attribute> attributes_;
};

}  // namespace sluice::pick
