#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pick/input/fields.hpp"
#include "pick/input/line_reader.hpp"

namespace sluice::pick {

struct Row {
  std::size_t line = 0;  ///< where it begins
  std::vector<std::string> cells;
};

/// What the first lines of a file tell of it.
struct Layout {
  std::string_view format;
  std::size_t line = 0;  ///< of the header, or else of the first row
  std::vector<Column> columns{};
  std::string_view usual_key{};  ///< where the format itself says who called
  std::vector<Line> title{};     ///< the filled lines above the header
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

  [[nodiscard]] virtual const Layout& layout() const = 0;

  /// Promises that no other cells will be looked at.
  virtual void select(const Fields& /*fields*/) {}

  /// Fills the row with one cell for each column; false at the end. Sets the row's line before it
  /// throws. After a BadValue, reading may go on with the next row.
  [[nodiscard]] virtual bool next(Row& row) = 0;
};

[[nodiscard]] bool looks_like_access_log(std::string_view line);
[[nodiscard]] bool looks_like_json(std::string_view line);

/// Whether the line, as a header, has the field that the time would be taken from by its name.
[[nodiscard]] bool looks_like_header(std::string_view line, const FieldNames& names);

// Each takes lines that outlive the reader, and their preview, which is not empty.
[[nodiscard]] std::unique_ptr<RowReader> access_log_reader(LineReader& lines,
                                                           const std::vector<Line>& preview);
[[nodiscard]] std::unique_ptr<RowReader> delimited_reader(LineReader& lines,
                                                          const std::vector<Line>& preview,
                                                          const FieldNames& names);
[[nodiscard]] std::unique_ptr<RowReader> json_lines_reader(LineReader& lines,
                                                           const std::vector<Line>& preview);

}  // namespace sluice::pick
