#include "pick/input/format_notations.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>
#include <utility>

#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

void add_variable(FormatPieces& pieces, std::string name, std::size_t blanks = 0) {
  pieces.back().variable = std::move(name);
  pieces.back().blanks = blanks;
  pieces.emplace_back();
}

/// Moves one letter of fixed text to the last piece. Both servers escape quotes and tabs.
void take_letter(FormatPieces& pieces, std::string_view& text) {
  const bool is_escape = text.size() > 1 && text.front() == '\\';
  const char letter = text[is_escape ? 1 : 0];
  text.remove_prefix(is_escape ? 2 : 1);
  if (is_escape && letter == 'n') return;
  pieces.back().before.push_back(is_escape && letter == 't' ? '\t' : letter);
}

/// Removes `{NAME}` from the start of the text, and returns the name.
std::string_view take_braced(std::string_view& text) {
  const std::size_t close = text.find('}');
  if (close == std::string_view::npos) {
    throw std::invalid_argument{"--format: the brace in " + excerpt(text) + " is not closed"};
  }
  const std::string_view name = text.substr(1, close - 1);
  text.remove_prefix(close + 1);
  return name;
}

std::string apache_variable(char directive, std::string_view argument) {
  constexpr std::array<std::pair<char, std::string_view>, 21> plain{{{'a', "remote_addr"},
                                                                     {'A', "server_addr"},
                                                                     {'b', "body_bytes_sent"},
                                                                     {'B', "body_bytes_sent"},
                                                                     {'D', "duration_us"},
                                                                     {'f', "request_filename"},
                                                                     {'h', "remote_host"},
                                                                     {'H', "server_protocol"},
                                                                     {'I', "request_length"},
                                                                     {'l', "remote_ident"},
                                                                     {'m', "request_method"},
                                                                     {'O', "bytes_sent"},
                                                                     {'p', "server_port"},
                                                                     {'P', "pid"},
                                                                     {'q', "args"},
                                                                     {'r', "request"},
                                                                     {'s', "status"},
                                                                     {'T', "duration"},
                                                                     {'u', "remote_user"},
                                                                     {'U', "uri"},
                                                                     {'v', "server_name"}}};
  std::string name;
  for (const char letter : argument) {
    const auto small = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    name.push_back(is_name_letter(letter) ? small : '_');
  }
  if (directive == 'i') return "http_" + name;
  if (directive == 'o') return "sent_http_" + name;
  if (directive == 'C') return "cookie_" + name;
  if (directive == 'V') return "host";
  if (directive == 'a' && name == "c") return "realip_remote_addr";
  if (directive == 'p' && name == "remote") return "remote_port";
  for (const auto& [letter, variable] : plain) {
    if (letter == directive) return std::string{variable};
  }
  return name.empty() ? std::string{'%', directive} : name;
}

/// Apache spells a time with a fraction as several directives in a row. They make one variable.
void add_apache_time(FormatPieces& pieces, std::string_view layout) {
  const auto blanks_in = [](std::string_view text) {
    return static_cast<std::size_t>(std::count(text.begin(), text.end(), ' '));
  };
  if (layout.empty()) {
    pieces.back().before += '[';
    add_variable(pieces, "time_local");
    pieces.back().before += ']';
  } else if (pieces.size() > 1 && pieces[pieces.size() - 2].variable == "time") {
    pieces[pieces.size() - 2].blanks += blanks_in(pieces.back().before) + blanks_in(layout);
    pieces.back().before.clear();
  } else {
    add_variable(pieces, "time", blanks_in(layout));
  }
}

FormatPieces apache_pieces(std::string_view text) {
  FormatPieces pieces(1);
  while (!text.empty()) {
    if (text.starts_with("%%")) {
      text.remove_prefix(1);
    } else if (text.starts_with('%')) {
      // Before its letter, a directive may say for which statuses or which request it holds.
      const auto skip_conditions = [&text] {
        text.remove_prefix(std::min(text.find_first_not_of("<>!,0123456789"), text.size()));
      };
      text.remove_prefix(1);
      skip_conditions();
      const std::string_view argument = text.starts_with('{') ? take_braced(text) : "";
      skip_conditions();
      if (text.empty()) throw std::invalid_argument{"--format: the last % has no letter"};
      if (text.front() == 't') {
        add_apache_time(pieces, argument);
      } else {
        add_variable(pieces, apache_variable(text.front(), argument));
      }
      text.remove_prefix(1);
      continue;
    }
    take_letter(pieces, text);
  }
  return pieces;
}

/// The quoted parts of a directive, joined.
std::string quoted_parts(std::string_view directive) {
  std::string text;
  char quote = 0;
  for (std::size_t at = 0; at < directive.size(); ++at) {
    const char letter = directive[at];
    if (quote == 0) {
      if (letter == '"' || letter == '\'') quote = letter;
    } else if (letter == quote) {
      quote = 0;
    } else {
      text.push_back(letter);
      if (letter == '\\' && ++at < directive.size()) text.push_back(directive[at]);
    }
  }
  return text;
}

}  // namespace

FormatPieces nginx_pieces(std::string_view text) {
  FormatPieces pieces(1);
  while (!text.empty()) {
    if (text.size() < 2 || text.front() != '$' || !(text[1] == '{' || is_name_letter(text[1]))) {
      take_letter(pieces, text);
      continue;
    }
    text.remove_prefix(1);
    std::string name{text.begin(), std::find_if_not(text.begin(), text.end(), is_name_letter)};
    text.remove_prefix(name.size());
    if (name.empty()) name = take_braced(text);
    if (name.empty()) throw std::invalid_argument{"--format: ${} names no variable"};
    add_variable(pieces, name, name == "time_local" ? 1 : 0);
  }
  return pieces;
}

FormatPieces w3c_pieces(std::string_view names, char separator) {
  FormatPieces pieces(1);
  for (names = trimmed(names); !names.empty();) {
    const std::string_view name = names.substr(0, names.find_first_of(" \t"));
    if (pieces.size() > 1) pieces.back().before = separator;
    add_variable(pieces, std::string{name});
    names = trimmed(names.substr(name.size()));
  }
  return pieces;
}

FormatPieces directive_pieces(std::string_view text) {
  text = trimmed(text);
  const bool is_whole =
      text.starts_with("log_format") || text.starts_with("LogFormat") || text.starts_with('\'');
  const std::string format = is_whole ? quoted_parts(text) : std::string{text};
  FormatPieces pieces = nginx_pieces(format);
  if (pieces.size() == 1) pieces = apache_pieces(format);
  if (pieces.size() == 1) pieces.clear();
  return pieces;
}

}  // namespace sluice::pick
