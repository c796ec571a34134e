#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pick/input/line_reader.hpp"

namespace sluice::pick {

struct Row {
  std::size_t line = 0;  ///< where it begins
  std::vector<std::string> cells;
};

/// One file format, seen as named fields and rows of text.
class RowReader {
 public:
  RowReader() = default;
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;
  RowReader(RowReader&&) = delete;
  RowReader& operator=(RowReader&&) = delete;
  virtual ~RowReader() = default;

  [[nodiscard]] virtual std::string_view format() const = 0;

  /// The names of the fields.
  [[nodiscard]] virtual const Row& header() const = 0;

  /// Fills the row with one cell for each field; false at the end. Throws InputError.
  [[nodiscard]] virtual bool next(Row& row) = 0;
};

[[nodiscard]] bool looks_like_access_log(std::string_view line);

// Each takes lines that stand on the first filled one, and that outlive the reader.
[[nodiscard]] std::unique_ptr<RowReader> access_log_reader(LineReader& lines);
[[nodiscard]] std::unique_ptr<RowReader> delimited_reader(LineReader& lines);

}  // namespace sluice::pick
