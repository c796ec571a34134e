#pragma once

#include <optional>
#include <streambuf>
#include <string>

#include "pick/input/fields.hpp"
#include "pick/input/time_parser.hpp"
#include "pick/traffic.hpp"

namespace sluice::pick {

struct ReadOptions {
  FieldNames fields{};
  std::optional<TimeUnit> time_unit{};
};

/// Reads CSV, TSV or an access log. Every filled row becomes an event, or InputError is thrown.
[[nodiscard]] Traffic read_traffic(std::streambuf& bytes, const std::string& file,
                                   const ReadOptions& options);

[[nodiscard]] Traffic read_traffic_file(const std::string& path, const ReadOptions& options);

}  // namespace sluice::pick
