#include <algorithm>

#include "pick/input/errors.hpp"
#include "pick/input/row_reader.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

/// Takes the parts of a line from left to right.
class Parts {
 public:
  explicit Parts(std::string_view line) : rest_{trimmed(line)} {}

  std::string_view word(std::string_view what) {
    if (rest_.empty()) refuse(what);
    return take(0, rest_.find_first_of(" \t"), 0);
  }

  std::string_view number(std::string_view what) {
    const std::string_view text = rest_.substr(0, rest_.find_first_of(" \t"));
    if (text != "-" && !all_digits(text)) refuse(what);
    return word(what);
  }

  std::string_view bracketed(std::string_view what) {
    const std::size_t close = rest_.find(']');
    if (!rest_.starts_with('[') || close == std::string_view::npos) refuse(what);
    return take(1, close, 1);
  }

  /// Servers cut long lines short, so the end of the line closes a quote too.
  std::string_view in_quotes(std::string_view what) {
    if (!at_quote()) refuse(what);
    std::size_t close = 1;
    while (close < rest_.size() && rest_[close] != '"')
      close += rest_[close] == '\\' ? 2U : 1U;
    return take(1, close, 1);
  }

  [[nodiscard]] bool at_quote() const { return rest_.starts_with('"'); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  [[noreturn]] void refuse(std::string_view what) const {
    throw BadValue{"not a common or combined log line: expected " + std::string{what} + ", found " +
                   (rest_.empty() ? "the end of the line" : excerpt(rest_))};
  }

 private:
  std::string_view take(std::size_t begin, std::size_t end, std::size_t closer_size) {
    end = std::min(end, rest_.size());
    const std::string_view part = rest_.substr(begin, end - begin);
    rest_ = trimmed(rest_.substr(std::min(end + closer_size, rest_.size())));
    return part;
  }

  std::string_view rest_;
};

void split(std::string_view line, std::vector<std::string>& cells) {
  Parts parts{line};
  cells.clear();
  cells.emplace_back(parts.word("the host"));
  cells.emplace_back(parts.word("the identity"));
  cells.emplace_back(parts.word("the user"));
  cells.emplace_back(parts.bracketed("the [time]"));
  cells.emplace_back(parts.in_quotes("the \"request\""));
  cells.emplace_back(parts.number("the status"));
  const std::string_view bytes = parts.number("the size in bytes");
  cells.emplace_back(bytes == "-" ? "0" : bytes);
  cells.emplace_back(parts.at_quote() ? parts.in_quotes("the referer") : "-");
  cells.emplace_back(parts.at_quote() ? parts.in_quotes("the agent") : "-");
  // Servers may append fields of their own, but a second request here would go uncounted.
  if (looks_like_access_log(parts.rest())) parts.refuse("one request on a line");
}

class AccessLogReader final : public RowReader {
 public:
  AccessLogReader(LineReader& lines, std::size_t first_line)
      : lines_{&lines}, layout_{.format = "access log", .line = first_line, .usual_key = "host"} {
    for (const char* const name :
         {"host", "ident", "user", "time", "request", "status", "bytes", "referer", "agent"}) {
      layout_.columns.push_back({.name = name});
    }
  }

  [[nodiscard]] const Layout& layout() const override { return layout_; }

  bool next(Row& row) override {
    if (!lines_->next_filled()) return false;
    row.line = lines_->number();
    require_text(lines_->text());
    split(lines_->text(), row.cells);
    return true;
  }

 private:
  LineReader* lines_;
  Layout layout_;
};

}  // namespace

bool looks_like_access_log(std::string_view line) {
  return line.find("] \"", line.find(" [")) != std::string_view::npos;
}

std::unique_ptr<RowReader> access_log_reader(LineReader& lines, const std::vector<Line>& preview) {
  return std::make_unique<AccessLogReader>(lines, preview.front().number);
}

}  // namespace sluice::pick
