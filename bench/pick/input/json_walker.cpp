#include "pick/input/json_walker.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <vector>

#include "pick/input/errors.hpp"
#include "pick/text/strings.hpp"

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

/// Turns the parser's events for one line into values with their paths.
class JsonWalker {
 public:
  explicit JsonWalker(const JsonVisitor& visitor) : visitor_{&visitor} {}

  void walk(std::string_view line) {
    constexpr std::size_t usual_depth = 8;
    levels_.reserve(usual_depth);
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
    bool is_further;  // past the first element of this array, or of one around it
  };

  bool value(std::string_view text) {
    if (levels_.empty()) throw BadValue{"not a JSON object: " + excerpt(text)};
    visitor_->visit(path_, text, levels_.back().is_further);
    return end_element();
  }

  bool enter(bool is_array) {
    if (levels_.size() == max_json_depth) throw Refusal{"the JSON is nested over 64 deep"};
    levels_.push_back(
        {path_.size(), is_array, levels_.empty() ? is_array : levels_.back().is_further});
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
    if (levels_.back().is_array) levels_.back().is_further = true;
    return true;
  }

  const JsonVisitor* visitor_;
  std::vector<Level> levels_;
  std::string path_;
};

/// The line with what JSON forbids in a string spelled as text.
std::string with_raw_bytes_escaped(std::string_view line) {
  const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
  std::string escaped;
  while (!line.empty()) {
    std::string_view run{line.begin(), std::find_if(line.begin(), line.end(), is_ascii)};
    if (run.empty()) run = line.substr(0, line.starts_with('\\') ? 2 : 1);
    if (run == "\\x") escaped += '\\';
    if (run.starts_with('\\') || run == "\t" || printable(run) == run) {
      escaped += run;
    } else {
      for (const char byte : run)
        escaped += fmt::format("\\\\x{:02X}", static_cast<unsigned char>(byte));
    }
    line.remove_prefix(run.size());
  }
  return escaped;
}

}  // namespace

void walk_json(std::string_view line, const JsonVisitor& visitor) {
  try {
    JsonWalker{visitor}.walk(line);
  } catch (const BadValue&) {
    const std::string escaped = with_raw_bytes_escaped(line);
    if (escaped == line) throw;
    visitor.restart();
    JsonWalker{visitor}.walk(escaped);
  }
}

}  // namespace sluice::pick
