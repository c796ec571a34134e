#pragma once

#include <cstdint>
#include <exception>
#include <sstream>
#include <string>
#include <vector>

#include "pick/input/read_traffic.hpp"

namespace sluice::pick {

inline Traffic read_log(const std::string& text, const ReadOptions& options = {}) {
  std::stringbuf bytes{text};
  return read_traffic(bytes, "log", options);
}

inline std::string refusal_of(const std::string& text, const ReadOptions& options = {}) {
  try {
    read_log(text, options);
  } catch (const std::exception& error) {
    return error.what();
  }
  return "no error";
}

inline ReadOptions keyed_by(const std::string& key) {
  return {.fields = {.time = "", .key = key, .cost = ""}};
}

/// One for each event.
inline std::vector<std::string> keys_in(const Traffic& traffic) {
  std::vector<std::string> keys;
  for (const Event& event : traffic.events)
    keys.push_back(traffic.keys.at(event.key));
  return keys;
}

/// One for each event, with "?" where it is missing. None if the log lacks the attribute.
inline std::vector<std::string> values_in(const Traffic& traffic, const std::string& attribute) {
  std::vector<std::string> values;
  const AttributeColumn* const column = traffic.find_attribute(attribute);
  if (column == nullptr) return values;
  for (const std::uint32_t value : column->value_of_event)
    values.push_back(value == AttributeColumn::missing ? "?" : column->values.at(value));
  return values;
}

/// A line of nginx's, with the forwarded field.
inline std::string call_line(const std::string& peer, const std::string& forwarded = "-",
                             const std::string& request = "GET /", int status = 200) {
  return peer + " - - [04/Mar/2026:05:06:07 +0000] \"" + request + " HTTP/1.1\" " +
         std::to_string(status) + " 7 \"-\" \"a b\" \"" + forwarded + "\"\n";
}

}  // namespace sluice::pick
