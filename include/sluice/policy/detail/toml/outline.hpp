#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/policy/detail/toml/place.hpp>

namespace sluice::detail::policy_file {

/// Walks a file's keys, brackets and quotes before toml++ sees it, and builds nothing. toml++ 3.3
/// asserts on some malformed text, has undefined behaviour on some letters beyond ASCII, recurses
/// once for each part of a key, and searches its tables linearly. Its macros are the program's to
/// set, so such text must not reach it. What values mean, and keys given twice, are left to it.
class Outline {
 public:
  static void check(std::string_view text, std::string_view file) { Outline{text, file}.lines(); }

 private:
  // docs/policy.md states these.
  static constexpr std::size_t deepest = 16;
  static constexpr std::size_t longest_word = 256;
  static constexpr std::size_t most_items = 500'000;
  static constexpr std::size_t most_dots = 50'000;
  static constexpr std::size_t most_names = 2'000;

  Outline(std::string_view text, std::string_view file) noexcept : text_{text}, file_{file} {}

  [[nodiscard]] Place place() const noexcept {
    const auto breaks = std::ranges::count(text_.substr(0, at_), '\n');
    return {file_, static_cast<std::size_t>(breaks) + 1};
  }

  void bound(bool holds, std::string_view cause) const {
    if (!holds) place().refuse(cause);
  }

  void expect(bool holds, std::string_view what) const {
    if (holds) return;
    refuse_unseen_character();
    refuse_syntax(place(), text_, std::string{"expected "}.append(what));
  }

  /// Text that was copied from a page holds these, and its line looks right in an editor.
  void refuse_unseen_character() const {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 9> unseen{
        {{"\xC2\xA0", "a no-break space (U+00A0)"},
         {"\xE2\x80\xAF", "a narrow no-break space (U+202F)"},
         {"\xE2\x80\x82", "an en space (U+2002)"},
         {"\xE2\x80\x83", "an em space (U+2003)"},
         {"\xE2\x80\x89", "a thin space (U+2009)"},
         {"\xE3\x80\x80", "a wide space (U+3000)"},
         {"\xE2\x80\x8B", "an invisible character (U+200B)"},
         {"\xE2\x81\xA0", "an invisible character (U+2060)"},
         {"\xEF\xBB\xBF", "an invisible character (U+FEFF)"}}};
    for (const auto& [bytes, name] : unseen) {
      if (at_end() || !text_.substr(at_).starts_with(bytes)) continue;
      place().refuse(std::string{"this line has "}.append(name).append(
          " outside quotes, which is not TOML: delete it, or write a plain space"));
    }
  }

  [[nodiscard]] bool at_end() const noexcept { return at_ >= text_.size(); }
  [[nodiscard]] char next() const noexcept { return at_end() ? '\0' : text_[at_]; }
  [[nodiscard]] bool at_quote() const noexcept { return next() == '"' || next() == '\''; }

  bool take(std::string_view start) noexcept {
    if (next() != start.front() || !text_.substr(at_).starts_with(start)) return false;
    at_ += start.size();
    return true;
  }

  /// In `shape`, 0 stands for any digit.
  bool take_shape(std::string_view shape) noexcept {
    const auto fits = [](char wanted, char letter) {
      return wanted == '0' ? letter >= '0' && letter <= '9' : letter == wanted;
    };
    if (!std::ranges::equal(shape, text_.substr(at_, shape.size()), fits)) return false;
    at_ += shape.size();
    return true;
  }

  /// Letters, digits and `others`.
  bool take_word(std::string_view others) noexcept {
    const std::size_t start = at_;
    for (char letter = next();
         (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || others.find(letter) != std::string_view::npos;
         letter = next()) {
      ++at_;
    }
    return at_ != start;
  }

  void skip_blanks() noexcept {
    while (next() == ' ' || next() == '\t')
      ++at_;
  }

  /// Blanks, a comment and the line's end, of which the last tells the result.
  bool take_rest_of_line() noexcept {
    skip_blanks();
    if (next() == '#') at_ = std::min(text_.find('\n', at_), text_.size());
    return take("\n") || take("\r\n");
  }

  void skip_empty_lines() noexcept {
    while (take_rest_of_line()) {
    }
  }

  void count_item() {
    bound(++items_ <= most_items, "the file has over 500000 keys and values: shorten its lists");
  }

  void check_depth(std::size_t depth) const {
    bound(depth <= deepest,
          "keys and brackets are nested over 16 deep: write a name with many dots in quotes");
  }

  void lines() {
    take("\xEF\xBB\xBF");
    std::size_t depth = 0;
    for (skip_empty_lines(); !at_end(); skip_empty_lines()) {
      if (take("[")) {
        depth = heading();
      } else {
        pair(depth);
      }
      expect(take_rest_of_line() || at_end(), "the end of the line");
    }
  }

  /// Returns how deep its table lies.
  std::size_t heading() {
    const bool is_list = take("[");
    const std::size_t depth = key(0);
    expect(take(is_list ? "]]" : "]"), "a heading such as [[limit]]");
    bound(!is_list || depth == 1,
          "only [[limit]], [[override]], [[exempt]] and [[cost]] take two brackets: write one, "
          "as in [limit.match]");
    return depth;
  }

  /// Returns how deep its last part lies.
  std::size_t key(std::size_t depth) {
    for (;;) {
      check_depth(++depth);
      count_item();
      skip_blanks();
      const std::size_t start = at_;
      if (at_quote()) {
        quoted();
      } else {
        expect(take_word("_-"), "a key");
      }
      bound(at_ - start <= longest_word, "a key has over 256 bytes: write a shorter one");
      names_.insert(text_.substr(start, at_ - start));
      bound(names_.size() <= most_names,
            "the file has over 2000 different keys: write one attribute with a list of values");
      skip_blanks();
      if (!take(".")) return depth;
      bound(++dots_ <= most_dots,
            R"(the file's keys have over 50000 dots: write them in quotes, as in "header.x-plan")");
    }
  }

  void pair(std::size_t depth) {
    depth = key(depth);
    expect(take("="), "= after a key");
    skip_blanks();
    value(depth);
  }

  void value(std::size_t depth) {
    check_depth(depth);
    count_item();
    if (at_quote()) return quoted();
    if (take("[")) return list(depth);
    if (take("{")) return table(depth);
    const std::size_t start = at_;
    if (take_shape("0000-00-00T00:00") || take_shape("0000-00-00t00:00") ||
        take_shape("0000-00-00 00:00") || take_shape("00:00")) {
      take_word("+-.:");
    } else {
      expect(take_word("_+-."), "a value");
    }
    expect(at_ - start <= 100, "a shorter value");
  }

  void list(std::size_t depth) {
    for (skip_empty_lines(); !take("]"); skip_empty_lines()) {
      value(depth + 1);
      skip_empty_lines();
      expect(take(",") || next() == ']', "a comma or ]");
    }
  }

  void table(std::size_t depth) {
    skip_blanks();
    if (take("}")) return;
    do {
      pair(depth);
      skip_blanks();
    } while (take(","));
    expect(take("}"), "a comma, or } on the line of its {");
  }

  void quoted() {
    const std::size_t start = at_;
    const bool has_escapes = next() == '"';
    const std::string_view three = has_escapes ? R"(""")" : "'''";
    const bool is_long = take(three);
    if (!is_long) ++at_;
    while (!take(is_long ? three : three.substr(2))) {
      if (at_end() || (next() == '\n' && !is_long)) {
        at_ = start;
        expect(false, "a closing quote");
      }
      if (text_[at_++] == '\\' && has_escapes) escape(is_long);
    }
    // A long text may end in one or two quotes of its own.
    if (is_long && !take(three.substr(1))) take(three.substr(2));
  }

  /// After a backslash toml++ asks whether a letter is a blank, which it can only of ASCII.
  void escape(bool is_long) {
    if (take("\\") || take("\"") || !is_long) return;
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    bound(static_cast<unsigned char>(next()) < 0x80,
          R"(a letter beyond ASCII follows a backslash: write it as \uXXXX, or join the lines)");
  }

  std::string_view text_;
  std::string_view file_;
  std::size_t at_ = 0;
  std::size_t items_ = 0;
  std::size_t dots_ = 0;
  std::set<std::string_view> names_;
};

}  // namespace sluice::detail::policy_file
