#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "pick/input/fields.hpp"
#include "pick/input/time_parser.hpp"
#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

struct ReadOptions {
  FieldNames fields{};
  TimeOptions times{};
  bool skip_bad_rows = false;

  /// What to keep in Traffic::attributes: `address` (the logged peer, before any proxy is
  /// followed), `method`, `host`, `path` (the raw target), `status`, `header.NAME`, or any other
  /// field by its own name.
  std::vector<std::string> attributes{};

  std::string format{};  ///< a known name, a log_format or a LogFormat; empty to find it out
  ClientOptions clients{};
  std::vector<std::string> only{};  ///< a call must fit these, as in RowFilter
  std::vector<std::string> skip{};  ///< and none of these
};

/// Reads CSV, TSV, JSON Lines or a server's log. Every filled row becomes an event or is counted,
/// or else InputError is thrown. A bad option gives std::invalid_argument.
[[nodiscard]] Traffic read_traffic(std::streambuf& bytes, const std::string& file,
                                   const ReadOptions& options);

/// Reads one or more files, plain or gzip, as one log. "-" is standard input. A terminal gets a
/// progress bar.
[[nodiscard]] Traffic read_traffic_files(const std::vector<std::string>& paths,
                                         const ReadOptions& options,
                                         std::ostream* terminal = nullptr);

}  // namespace sluice::pick
