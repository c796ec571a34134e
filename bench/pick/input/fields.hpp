#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace sluice::pick {

/// The names that the user gave; empty where they gave none.
struct FieldNames {
  std::string time;
  std::string key;  ///< "none" puts all calls under one limit
  std::string cost;
};

/// Positions in a row.
struct Fields {
  std::size_t time = 0;
  std::optional<std::size_t> key;
  std::optional<std::size_t> cost;
};

/// Finds each name in the header, in any letter case. Throws BadValue unless exactly one fits.
[[nodiscard]] Fields choose_fields(const std::vector<std::string>& header, const FieldNames& names);

}  // namespace sluice::pick
