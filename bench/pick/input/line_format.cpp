#include "pick/input/line_format.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

constexpr std::size_t no_end = std::string_view::npos;

constexpr bool is_blank(char letter) {
  return letter == ' ' || letter == '\t';
}

constexpr bool is_decimal_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool starts_with_date(std::string_view text) {
  return text.size() >= 10 && text[4] == '-' && text[7] == '-' &&
         (text.size() == 10 || text[10] == 'T' || text[10] == ' ');
}

/// Removes the fixed text from the start of `rest`, if it stands there.
bool skip_fixed_text(std::string_view text, std::string_view& rest) {
  std::size_t at = 0;
  for (const char letter : text) {
    if (letter != ' ') {
      if (at == rest.size() || rest[at++] != letter) return false;
      continue;
    }
    if (at < rest.size() && !is_blank(rest[at])) return false;
    while (at < rest.size() && is_blank(rest[at]))
      ++at;
  }
  rest.remove_prefix(at);
  return true;
}

std::string with_single_spaces(std::string text) {
  const auto are_spaces = [](char one, char next) { return one == ' ' && next == ' '; };
  text.erase(std::unique(text.begin(), text.end(), are_spaces), text.end());
  return text;
}

/// Where a quoted value may end: at a quote that is not escaped and that `follower` follows, since
/// some servers do not escape. Servers also cut long lines short, so the line's end is one too.
std::size_t closing_quote(std::string_view rest, std::size_t from, char follower) {
  for (std::size_t at = rest.find('"', from); at != no_end; at = rest.find('"', at + 1)) {
    std::size_t backslashes = 0;
    while (backslashes < at && rest[at - backslashes - 1] == '\\')
      ++backslashes;
    if (backslashes % 2 == 1) continue;
    if (at + 1 == rest.size() || rest[at + 1] == follower || is_blank(rest[at + 1])) return at;
    // This quote opens the request of another line, which was written into a broken one.
    if (rest.substr(0, at).ends_with("] ")) return no_end;
  }
  return rest.size();
}

/// Nothing marks where one of two adjacent variables ends, unless the second is a path. So the
/// first stands for both, which is right for `$uri$is_args$args`.
FormatPieces without_adjacent_variables(FormatPieces pieces) {
  const auto is_adjacent = [](const FormatPiece& piece) {
    return piece.before.empty() && !piece.variable.empty() && !piece.variable.ends_with("uri");
  };
  pieces.erase(std::remove_if(pieces.begin() + 1, pieces.end(), is_adjacent), pieces.end());
  return pieces;
}

}  // namespace

struct LineFormat::Attempt {
  RowCells* cells;
  /// A value may have several possible ends. This bounds the work on a line that never fits.
  int retries_left = 200;
  std::size_t furthest_step = 0;
  std::string_view found{};

  bool fail(std::size_t step, std::string_view rest) {
    if (step + 1 > furthest_step) {
      furthest_step = step + 1;
      found = rest;
    }
    return false;
  }
};

LineFormat::LineFormat(const FormatPieces& all_pieces, LineRules rules) : rules_{std::move(rules)} {
  const FormatPieces pieces = without_adjacent_variables(all_pieces);
  std::vector<std::string>& names = rules_.names;
  for (std::size_t index = 0; index + 1 < pieces.size(); ++index) {
    const FormatPiece& piece = pieces[index];
    const std::string& after = pieces[index + 1].before;
    auto name = std::find(names.begin(), names.end(), piece.variable);
    if (name == names.end()) name = names.insert(name, piece.variable);
    Step step{.before = with_single_spaces(piece.before),
              .cell = static_cast<std::size_t>(name - names.begin()),
              .shape = shape_of(piece.variable),
              .blanks = piece.blanks};
    const bool is_last = index + 2 == pieces.size();
    step.stop = after.empty() && !is_last ? '/' : after.c_str()[0];
    if (step.stop == '\0' && piece.before == "\t") step.stop = '\t';
    if (after.size() > 1) step.after_quote = after[1];
    step.is_quoted = piece.before.ends_with('"') && step.stop == '"';
    const bool is_delimited = std::string_view{"\"\t]})|,;"}.find(step.stop) != no_end;
    if (is_delimited && (step.shape == Shape::word || step.shape == Shape::list)) {
      step.shape = Shape::text;
    }
    step.may_hold_blanks = is_delimited || step.shape == Shape::text || step.shape == Shape::user;
    if (step.stop != ' ' && step.blanks > 0) {
      step.may_hold_blanks = true;
      step.blanks = 0;
    }
    // Free text would end at its first blank if what follows could pass for further fields.
    if (step.shape == Shape::text && !is_delimited) rules_.allows_further_fields = false;
    steps_.push_back(std::move(step));
  }
  steps_.push_back({.before = with_single_spaces(pieces.back().before)});
  required_steps_ = rules_.required.value_or(steps_.size());
}

LineFormat::Shape LineFormat::shape_of(std::string_view variable) {
  const auto is_any = [variable](std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), variable) != names.end();
  };
  if (is_any({"status", "sc-status", "remote_port", "server_port", "day"})) return Shape::number;
  if (is_any({"body_bytes_sent", "bytes_sent", "bytes_received", "sc-bytes"})) return Shape::size;
  if (is_any({"time_iso8601", "date"})) return Shape::date;
  if (is_any({"time", "msec"})) return Shape::time;
  if (is_any({"remote_user"})) return Shape::user;
  if (is_any({"vhost"})) return Shape::server_name;
  if (is_any({"remote_addr", "remote_host"}) || variable.ends_with("_x_forwarded_for") ||
      variable.starts_with("upstream_")) {
    return Shape::list;
  }
  const bool is_text = is_any({"request", "message", "http_user_agent", "http_cookie"});
  return is_text ? Shape::text : Shape::word;
}

bool LineFormat::has_shape(Shape shape, std::string_view value) {
  if (value.empty()) return shape == Shape::text || shape == Shape::user;
  switch (shape) {
    case Shape::number:
    case Shape::size:
      // HAProxy writes -1 for no status, and a plus before a size that was not yet final.
      if (value.front() == '-' || value.front() == '+') value.remove_prefix(1);
      return std::all_of(value.begin(), value.end(), is_decimal_digit);
    case Shape::date: return starts_with_date(value);
    case Shape::time: return std::any_of(value.begin(), value.end(), is_decimal_digit);
    case Shape::list: return !starts_with_date(value);
    case Shape::user:
      // A name may hold blanks. With a lone dash among them, it is several fields of another
      // format.
      return value.size() == 1 ||
             !(value.starts_with("- ") || value.ends_with(" -") || value.find(" - ") != no_end);
    case Shape::server_name:
      return value.find(':') == no_end && !is_decimal_digit(value.back()) && !value.ends_with(',');
    default: return true;
  }
}

/// The first place from `from` on at which the value could end.
std::size_t LineFormat::next_end(const Step& step, std::string_view rest, std::size_t from) {
  if (step.is_quoted) return closing_quote(rest, from, step.after_quote);
  if (step.may_hold_blanks && step.stop != ' ') {
    return std::min(rest.find(step.stop, from), rest.size());
  }
  std::size_t blanks_left = step.blanks;
  for (std::size_t at = from; at < rest.size(); ++at) {
    if (!is_blank(rest[at])) {
      if (rest[at] == step.stop) return at;
    } else if (blanks_left > 0) {
      --blanks_left;
    } else if (step.shape != Shape::list || at == 0 || rest[at - 1] != ',') {
      return at;
    }
  }
  return rest.size();
}

bool LineFormat::match_from(std::size_t index, std::string_view rest, Attempt& attempt) const {
  std::string_view value_on = rest;
  if (skip_fixed_text(steps_[index].before, value_on) &&
      (index + 1 == steps_.size() ? match_tail(value_on, attempt)
                                  : match_value(index, value_on, attempt))) {
    return true;
  }
  if (index < required_steps_) return attempt.fail(index, value_on);
  return attempt.retries_left > 0 && match_tail(rest, attempt);
}

// In a large unit the compiler stops inlining, and this runs for each field of a log.
[[gnu::flatten]] bool LineFormat::match_value(std::size_t index, std::string_view rest,
                                              Attempt& attempt) const {
  const Step& step = steps_[index];
  std::string_view& cell = (*attempt.cells)[step.cell];
  if (rules_.allows_quoted_words && rest.starts_with('"')) {
    const std::size_t end = closing_quote(rest, 1, ' ');
    if (end < rest.size()) {
      cell = rest.substr(1, end - 1);
      return match_from(index + 1, rest.substr(end + 1), attempt);
    }
  }
  for (std::size_t end = next_end(step, rest, 0); end != no_end;
       end = next_end(step, rest, end + 1)) {
    cell = rest.substr(0, end);
    if (has_shape(step.shape, cell)) {
      if (step.shape == Shape::size && cell.starts_with('+')) cell.remove_prefix(1);
      if (step.shape == Shape::size && cell == "-") cell = "0";
      const bool is_cut_short = step.is_quoted && end == rest.size();
      if (is_cut_short && index + 1 >= std::min(required_steps_, steps_.size() - 1)) return true;
      if (match_from(index + 1, rest.substr(end), attempt)) return true;
    }
    // Past a tab or a closing bracket, a value would take in other fields.
    const bool may_go_on = end < rest.size() && step.stop != '\t' && step.stop != ']' &&
                           (step.may_hold_blanks || !is_blank(rest[end]));
    if (!may_go_on || --attempt.retries_left <= 0) break;
  }
  cell = "-";
  return false;
}

bool LineFormat::match_tail(std::string_view rest, Attempt& attempt) const {
  if (rest.empty()) return true;
  if (!rules_.allows_further_fields) {
    return trimmed(rest).empty() || attempt.fail(steps_.size(), rest);
  }
  // Servers may append fields of their own, but a second request there would go uncounted.
  if (rest.find("] \"", rest.find(" [")) == no_end) return true;
  attempt.retries_left = 0;
  return attempt.fail(steps_.size() + 1, rest);
}

bool LineFormat::split(std::string_view line, RowCells& cells) const {
  cells.assign(rules_.names.size(), "-");
  Attempt attempt{.cells = &cells};
  while (!line.empty() && is_blank(line.front()))
    line.remove_prefix(1);
  return match_from(0, line, attempt);
}

std::string LineFormat::mismatch(std::string_view line) const {
  RowCells cells(rules_.names.size());
  Attempt attempt{.cells = &cells};
  match_from(0, trimmed(line), attempt);
  const std::size_t step = std::max<std::size_t>(attempt.furthest_step, 1) - 1;
  std::string expected = step == steps_.size() ? "the end of the line" : "one request on a line";
  if (step + 1 == steps_.size()) expected = excerpt(steps_.back().before);
  if (step + 1 < steps_.size()) expected = "the field " + excerpt(names()[steps_[step].cell]);
  const std::string_view found = trimmed(attempt.found);
  return "expected " + expected + ", found " +
         (found.empty() ? "the end of the line" : excerpt(found));
}

}  // namespace sluice::pick
