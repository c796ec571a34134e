#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pick/input/time_parser.hpp"

namespace sluice::pick {

/// The names that the user gave; empty where they gave none.
struct FieldNames {
  std::string time;
  std::string key;  ///< "none" puts all calls under one limit
  std::string cost;
};

struct Column {
  std::string name;
  std::string sample{};  ///< its first value among the first rows; empty if it has none there

  void offer_sample(std::string_view value) {
    if (sample.empty() && value != "-") sample = value;
  }
};

/// Where in a row an attribute stands.
struct Source {
  enum class Part { whole, method, target };

  std::size_t column = 0;
  Part part = Part::whole;  ///< of a request line

  /// Empty where the row lacks it.
  [[nodiscard]] std::string_view value_in(const std::vector<std::string>& cells) const;
};

[[nodiscard]] std::optional<Source> find_source(const std::vector<Column>& columns,
                                                const std::string& attribute);

/// Positions in a row, and what the names there imply.
struct Fields {
  std::size_t time = 0;
  std::optional<std::size_t> key;
  std::optional<std::size_t> cost;
  std::optional<TimeUnit> time_unit;   ///< as in timestamp_ms
  bool key_has_port = false;           ///< which differs for each connection of one client
  std::vector<std::size_t> further{};  ///< which a row may lack
};

/// Whether this is the name given for the time or, if none was, a usual one.
[[nodiscard]] bool names_the_time(std::string_view name, const FieldNames& names);

/// Finds the given names in any letter case, and the obvious fields where none is given. Throws
/// Refusal unless exactly one fits.
[[nodiscard]] Fields choose_fields(const std::vector<Column>& columns, const FieldNames& names);

/// "10.0.0.1:443" as "10.0.0.1" and "[::1]:443" as "::1". Other text stays as it is.
[[nodiscard]] std::string_view without_port(std::string_view address);

}  // namespace sluice::pick
