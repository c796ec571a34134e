#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <functional>
#include <utility>

#include "pick/input/errors.hpp"
#include "pick/input/row_reader.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

constexpr std::size_t max_json_depth = 64;

/// Writes 1.5e3 as 1500 by moving the point, so that no digit is rounded.
std::string without_exponent(const std::string& number) {
  constexpr int largest_shift = 30;  // past any time or cost
  const std::size_t letter = number.find_first_of("eE");
  if (letter == std::string::npos || number.starts_with('-')) return number;
  int shift = 0;
  const char* const exponent = &number[letter + (number[letter + 1] == '+' ? 2 : 1)];
  if (std::from_chars(exponent, number.data() + number.size(), shift).ec != std::errc{} ||
      shift < -largest_shift || shift > largest_shift) {
    return number;
  }
  const std::string zeros(largest_shift + 1, '0');
  std::string digits = zeros + number.substr(0, letter);
  const std::size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1).append(zeros);
  const auto new_point = static_cast<std::size_t>(static_cast<std::ptrdiff_t>(point) + shift);
  digits.insert(new_point, 1, '.');
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return digits.substr(std::min(digits.find_first_not_of('0'), new_point - 1));
}

/// Walks one line, and hands over each value as text with its dotted path. An array stands for its
/// first element, which is how servers write a header. Numbers keep the digits that they had.
class JsonWalker {
 public:
  using Visitor = std::function<void(const std::string& path, std::string_view value)>;

  explicit JsonWalker(Visitor visitor) : visitor_{std::move(visitor)} {}

  void walk(std::string_view line) {
    require_text(line);
    levels_.clear();
    path_.clear();
    nlohmann::json::sax_parse(line.data(), line.data() + line.size(), this);
  }

  // What the parser calls.
  bool null() { return value(""); }
  bool boolean(bool truth) { return value(truth ? "true" : "false"); }
  bool number_integer(std::int64_t number) { return value(std::to_string(number)); }
  bool number_unsigned(std::uint64_t number) { return value(std::to_string(number)); }
  bool number_float(double /*rounded*/, const std::string& text) {
    return value(without_exponent(text));
  }
  bool string(const std::string& text) { return value(text); }
  static bool binary(const nlohmann::json::binary_t& /*not in JSON text*/) { return false; }
  bool start_object(std::size_t /*size*/) { return enter(false); }
  bool start_array(std::size_t /*size*/) { return enter(true); }
  bool end_object() { return leave(); }
  bool end_array() { return leave(); }

  bool key(const std::string& name) {
    path_.resize(levels_.back().path_size);
    if (levels_.size() > 1) path_ += '.';
    path_ += name;
    return true;
  }

  static bool parse_error(std::size_t position, const std::string& token,
                          const std::exception& /*error*/) {
    throw BadValue{"not one whole JSON object on a line: it goes wrong at byte " +
                   std::to_string(position) + ", after " + excerpt(token)};
  }

 private:
  struct Level {
    std::size_t path_size;
    bool is_array;
    bool hidden;  // past the first element of this array, or of one around it
  };

  bool value(std::string_view text) {
    if (levels_.empty()) throw BadValue{"not a JSON object: " + excerpt(text)};
    if (!levels_.back().hidden) visitor_(path_, text);
    return end_element();
  }

  bool enter(bool is_array) {
    if (levels_.size() == max_json_depth) throw Refusal{"the JSON is nested over 64 deep"};
    levels_.push_back({path_.size(), is_array, levels_.empty() ? is_array : levels_.back().hidden});
    return true;
  }

  bool leave() {
    const Level left = levels_.back();
    levels_.pop_back();
    if (levels_.empty() && left.is_array) throw BadValue{"a JSON array, not one object on a line"};
    path_.resize(left.path_size);
    return levels_.empty() || end_element();
  }

  bool end_element() {
    if (levels_.back().is_array) levels_.back().hidden = true;
    return true;
  }

  Visitor visitor_;
  std::vector<Level> levels_;
  std::string path_;
};

/// The fields of all the first lines, since any one of them may lack some.
std::vector<Column> survey(const std::vector<Line>& preview, const std::string& file) {
  // One long name over many members would otherwise be stored once for each.
  constexpr std::size_t most_columns = 1000;
  constexpr std::size_t longest_path = 1000;
  std::vector<Column> columns;
  JsonWalker walker{[&](const std::string& path, std::string_view value) {
    auto column = std::find_if(columns.begin(), columns.end(),
                               [&](const Column& known) { return known.name == path; });
    if (column == columns.end()) {
      if (columns.size() == most_columns || path.size() > longest_path) return;
      column = columns.insert(column, {.name = path});
    }
    column->offer_sample(value);
  }};
  std::string first_cause;
  for (const Line& line : preview) {
    try {
      walker.walk(line.text);
    } catch (const Refusal& cause) {
      throw InputError{file, line.number, cause.what()};
    } catch (const BadValue& cause) {  // reported when the line is read as a row
      if (&line == &preview.front()) first_cause = cause.what();
    }
  }
  if (columns.empty() && !first_cause.empty()) {
    throw InputError{file, preview.front().number,
                     first_cause + "; JSON Lines is needed, as jq -c writes it"};
  }
  return columns;
}

class JsonLinesReader final : public RowReader {
 public:
  JsonLinesReader(LineReader& lines, const std::vector<Line>& preview)
      : lines_{&lines},
        layout_{.format = "JSON Lines",
                .line = preview.front().number,
                .columns = survey(preview, lines.file())} {}

  [[nodiscard]] const Layout& layout() const override { return layout_; }

  void select(const Fields& fields) override {
    for (const std::optional<std::size_t>& column :
         {std::optional{fields.time}, fields.key, fields.cost}) {
      if (column) wanted_.push_back({.column = *column});
    }
    for (const std::size_t column : fields.further)
      wanted_.push_back({.column = column, .is_needed = false});
  }

  bool next(Row& row) override {
    if (!lines_->next_filled()) return false;
    row.line = lines_->number();
    row.cells.resize(layout_.columns.size());
    for (Wanted& wanted : wanted_)
      wanted.times_seen = 0;
    walker_.walk(lines_->text());
    for (Wanted& wanted : wanted_) {
      if (wanted.times_seen == 0) wanted.value.clear();
      if (wanted.is_needed && wanted.times_seen != 1) {
        throw BadValue{"the field " + excerpt(layout_.columns[wanted.column].name) +
                       (wanted.times_seen == 0 ? " is missing" : " is there more than once")};
      }
      row.cells[wanted.column].swap(wanted.value);
    }
    return true;
  }

 private:
  struct Wanted {
    std::size_t column;
    bool is_needed = true;
    std::string value{};
    int times_seen = 0;
  };

  void take(const std::string& path, std::string_view value) {
    for (Wanted& wanted : wanted_) {
      if (path != layout_.columns[wanted.column].name) continue;
      wanted.value = value;
      ++wanted.times_seen;
    }
  }

  LineReader* lines_;
  Layout layout_;
  std::vector<Wanted> wanted_;
  JsonWalker walker_{[this](const std::string& path, std::string_view text) { take(path, text); }};
};

}  // namespace

bool looks_like_json(std::string_view line) {
  const std::string_view text = trimmed(line);
  // A header or a title may begin with a bracket too.
  return text.starts_with('{') || text == "[" || text.starts_with("[{") || text.starts_with("[[");
}

std::unique_ptr<RowReader> json_lines_reader(LineReader& lines, const std::vector<Line>& preview) {
  return std::make_unique<JsonLinesReader>(lines, preview);
}

}  // namespace sluice::pick
