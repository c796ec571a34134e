#include <csv.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "pick/input/errors.hpp"
#include "pick/input/row_reader.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

struct Dialect {
  char delimiter;
  std::string_view name;
};

/// The dialect whose delimiter the header uses most, outside quotes. Names often hold a comma and
/// seldom a tab, so a tie goes to the earlier one.
Dialect dialect_of(std::string_view header) {
  constexpr std::array<Dialect, 3> dialects{
      {{'\t', "TSV"}, {';', "CSV with semicolons"}, {',', "CSV"}}};
  std::string unquoted;
  bool in_quotes = false;
  for (const char character : header) {
    if (character == '"') in_quotes = !in_quotes;
    if (!in_quotes) unquoted.push_back(character);
  }
  Dialect best = dialects.back();
  std::ptrdiff_t most = 0;
  for (const Dialect& dialect : dialects) {
    const std::ptrdiff_t uses = std::count(unquoted.begin(), unquoted.end(), dialect.delimiter);
    if (uses <= most) continue;
    best = dialect;
    most = uses;
  }
  return best;
}

bool has_quoted_cell(std::string_view line, char delimiter) {
  char previous = delimiter;
  for (const char character : line) {
    if (character == '"' && previous == delimiter) return true;
    if (character != ' ') previous = character;
  }
  return false;
}

/// Owns libcsv's parser, and gathers the cells of one row from its lines.
class RowParser {
 public:
  explicit RowParser(char delimiter) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, static_cast<unsigned char>(delimiter));
    csv_set_space_func(&parser_, [](unsigned char byte) { return byte == ' ' ? 1 : 0; });
  }
  RowParser(const RowParser&) = delete;
  RowParser& operator=(const RowParser&) = delete;
  RowParser(RowParser&&) = delete;
  RowParser& operator=(RowParser&&) = delete;
  ~RowParser() { csv_free(&parser_); }

  /// Reads from the current line until the row ends.
  void read(LineReader& lines, Row& row) {
    row.line = lines.number();
    cells_.clear();
    row_ended_ = false;
    // A quote within a bare cell (a URL, say) is only text. Once a cell opens with one, a stray
    // quote could swallow whole rows, so it is refused.
    const auto delimiter = static_cast<char>(csv_get_delim(&parser_));
    csv_set_opts(&parser_, has_quoted_cell(lines.text(), delimiter) ? CSV_STRICT : 0);
    do {
      if (!feed(lines.text()) || !feed("\n")) {
        throw InputError{lines.file(), row.line,
                         "a quote is out of place or not closed; within a quoted cell write \"\""};
      }
    } while (!row_ended_ && lines.next());
    if (!row_ended_) throw InputError{lines.file(), row.line, "a quoted cell is never closed"};
    row.cells.swap(cells_);
  }

 private:
  bool feed(std::string_view bytes) {
    return csv_parse(&parser_, bytes.data(), bytes.size(), end_cell, end_row, this) == bytes.size();
  }

  static void end_cell(void* text, std::size_t size, void* self) {
    static_cast<RowParser*>(self)->cells_.emplace_back(
        trimmed({static_cast<const char*>(text), size}));
  }

  static void end_row(int /*terminator*/, void* self) {
    static_cast<RowParser*>(self)->row_ended_ = true;
  }

  csv_parser parser_{};
  std::vector<std::string> cells_;
  bool row_ended_ = false;
};

bool is_empty(const Row& row) {
  return std::all_of(row.cells.begin(), row.cells.end(),
                     [](const std::string& cell) { return cell.empty(); });
}

class DelimitedReader final : public RowReader {
 public:
  explicit DelimitedReader(LineReader& lines)
      : lines_{&lines}, dialect_{dialect_of(lines.text())}, parser_{dialect_.delimiter} {
    parser_.read(lines, header_);
  }

  [[nodiscard]] std::string_view format() const override { return dialect_.name; }
  [[nodiscard]] const Row& header() const override { return header_; }

  bool next(Row& row) override {
    do {
      if (!lines_->next_filled()) return false;
      parser_.read(*lines_, row);
    } while (is_empty(row));
    // With a cell more or less, the others may have moved to the wrong fields.
    if (row.cells.size() != header_.cells.size()) {
      throw InputError{lines_->file(), row.line,
                       "the row has " + cells_in(row) + ", but the header on line " +
                           std::to_string(header_.line) + " has " + cells_in(header_)};
    }
    return true;
  }

 private:
  static std::string cells_in(const Row& row) {
    return counted(static_cast<std::int64_t>(row.cells.size()), "cell");
  }

  LineReader* lines_;
  Dialect dialect_;
  RowParser parser_;
  Row header_;
};

}  // namespace

std::unique_ptr<RowReader> delimited_reader(LineReader& lines) {
  return std::make_unique<DelimitedReader>(lines);
}

}  // namespace sluice::pick
