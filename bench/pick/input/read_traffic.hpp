#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "pick/input/fields.hpp"
#include "pick/input/time_parser.hpp"
#include "pick/traffic.hpp"

namespace sluice::pick {

struct ReadOptions {
  FieldNames fields{};
  TimeOptions times{};
  bool skip_bad_rows = false;

  /// What to keep in Traffic::attributes: `address` (the logged peer, before any proxy is
  /// followed), `method`, `host`, `path` (the raw target), `status`, `header.NAME`, or any other
  /// field by its own name.
  std::vector<std::string> attributes{};
};

/// Reads CSV, TSV, JSON Lines or an access log. Every filled row becomes an event or is counted as
/// skipped, or else InputError is thrown.
[[nodiscard]] Traffic read_traffic(std::streambuf& bytes, const std::string& file,
                                   const ReadOptions& options);

/// Reads one or more files, plain or gzip, as one log. "-" is standard input. A terminal gets a
/// progress bar.
[[nodiscard]] Traffic read_traffic_files(const std::vector<std::string>& paths,
                                         const ReadOptions& options,
                                         std::ostream* terminal = nullptr);

}  // namespace sluice::pick
