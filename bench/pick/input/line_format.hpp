#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pick/input/format_notations.hpp"

namespace sluice::pick {

using RowCells = std::vector<std::string_view>;

struct LineRules {
  /// How many variables every line has. A line may stop before any later one. By default, all.
  std::optional<std::size_t> required{};
  bool allows_further_fields = true;
  bool allows_quoted_words = false;  ///< as W3C logs do, for a value with blanks
  std::vector<std::string> names{};  ///< that get the first cells, whether or not it has them
};

/// Splits lines by a description of them. A space in it stands for any run of blanks.
class LineFormat {
 public:
  explicit LineFormat(const FormatPieces& pieces, LineRules rules = {});

  /// Of the variables, in the order of the cells.
  [[nodiscard]] const std::vector<std::string>& names() const { return rules_.names; }

  /// Whether the line fits. The cells then point into it, and are `-` for what it left out.
  [[nodiscard]] bool split(std::string_view line, RowCells& cells) const;

  /// For a line that does not fit: "expected ..., found ...".
  [[nodiscard]] std::string mismatch(std::string_view line) const;

 private:
  /// What a variable's value may look like, which tells one format from another.
  enum class Shape : std::uint8_t { word, text, list, user, server_name, number, size, date, time };

  struct Step {
    std::string before;
    std::size_t cell = 0;
    Shape shape = Shape::word;
    std::size_t blanks = 0;
    char stop = '\0';        // the letter after the value; none at the end of the format
    char after_quote = ' ';  // what follows the closing quote
    bool is_quoted = false;
    bool may_hold_blanks = false;
  };

  struct Attempt;

  static Shape shape_of(std::string_view variable);
  static bool has_shape(Shape shape, std::string_view value);
  static std::size_t next_end(const Step& step, std::string_view rest, std::size_t from);
  bool match_from(std::size_t index, std::string_view rest, Attempt& attempt) const;
  bool match_value(std::size_t index, std::string_view rest, Attempt& attempt) const;
  bool match_tail(std::string_view rest, Attempt& attempt) const;

  LineRules rules_;
  std::vector<Step> steps_;  // the last has no variable
  std::size_t required_steps_ = 0;
};

}  // namespace sluice::pick
