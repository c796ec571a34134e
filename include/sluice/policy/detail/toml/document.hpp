#pragma once

#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <ios>
#include <string>
#include <string_view>
#include <system_error>

#include <sluice/base/refuse.hpp>

// From a file's bytes to its TOML tables, and the form of every message about a file.
namespace sluice::detail::policy_file {

inline constexpr std::size_t largest_file = std::size_t{1} << 20;

/// A cause may quote a URL that was put under the wrong key, or text that a terminal would obey.
inline std::string safe_to_show(std::string cause) {
  const std::size_t scheme_end = cause.find("://");
  const std::size_t login_end = cause.rfind('@');
  if (login_end != std::string::npos && scheme_end < login_end) {
    cause.erase(scheme_end + 3, login_end - scheme_end - 3).insert(scheme_end + 3, 3, '*');
  }
  std::ranges::replace_if(
      cause, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  return cause;
}

struct Place {
  std::string_view file;
  std::size_t line = 1;

  [[noreturn]] void refuse(std::string_view cause) const {
    detail::refuse(std::string{file} + ":" + std::to_string(line) + ": " +
                   safe_to_show(std::string{cause}));
  }
};

/// It stops one byte past the largest file, so an endless source is refused too.
inline std::string read_text(const std::filesystem::path& path) {
  std::string text(largest_file + 1, '\0');
  std::ifstream file{path, std::ios::binary};
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (file.fail() && !file.eof()) {
    const std::string cause = std::generic_category().message(errno);
    refuse(path.string() + ": the policy file cannot be read: " + cause);
  }
  text.resize(static_cast<std::size_t>(file.gcount()));
  return text;
}

/// toml++ recurses once for each dot of a key, and sets no bound on that.
inline bool has_too_deep_key(std::string_view line) noexcept {
  constexpr int most_dots = 16;
  int dots = 0;
  char quote = '\0';
  for (std::size_t at = 0; at < line.size() && dots <= most_dots; ++at) {
    const char letter = line[at];
    if (quote != '\0') {
      if (letter == '\\' && quote == '"') ++at;
      if (letter == quote) quote = '\0';
    } else if (letter == '#') {
      break;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else if (letter == '.') {
      ++dots;
    } else if (letter == ',' || letter == '=') {
      dots = 0;
    }
  }
  return dots > most_dots;
}

/// Calls `visit(line, its number)`.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    visit(line, number);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
}

/// toml++ quotes what it stumbles on, which in the store's line could be a password.
[[noreturn]] inline void refuse_syntax(std::string_view text, std::string_view file,
                                       const toml::parse_error& error) {
  const Place place{file, error.source().begin.line};
  const std::string cause{error.description()};
  if (cause.find("utf-8") != std::string::npos) {
    place.refuse("at or soon after this line the text is not UTF-8: save the file as UTF-8");
  }
  const bool is_repeat = cause.find("cannot redefine") != std::string::npos;
  for_each_line(text, [&](std::string_view line, std::size_t number) {
    if (number != place.line || is_repeat || line.find("://") == std::string_view::npos) return;
    place.refuse(R"(this line is not TOML: write a URL in quotes, as in store = 'redis://HOST')");
  });
  place.refuse("this is not TOML (" + cause + "): " +
               (is_repeat ? "write each key once, and start each limit with [[limit]]"
                          : R"(write key = value on each line, with text in "straight quotes")"));
}

inline toml::table parse_document(std::string_view text, std::string_view file) {
  const Place start{file};
  if (text.size() > largest_file) {
    start.refuse("the file has over 1 MiB: give the path of a policy, or shorten its lists");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
      text.substr(0, 2).find('\0') != std::string_view::npos) {
    start.refuse("the file is in UTF-16, or is no text: save it as UTF-8");
  }
  for_each_line(text, [&](std::string_view line, std::size_t number) {
    if (!has_too_deep_key(line)) return;
    Place{file, number}.refuse("a key has too many dots: write it in quotes");
  });
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    refuse_syntax(text, file, error);
  }
}

}  // namespace sluice::detail::policy_file
