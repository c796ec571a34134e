#pragma once

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

// The rules of matching, written to be plainly right and with no thought of speed.
namespace sluice::testing {

inline bool naive_fits(std::string_view pattern, std::string_view text) {
  if (pattern.empty()) return text.empty();
  if (pattern[0] != '*') {
    return !text.empty() && text[0] == pattern[0] && naive_fits(pattern.substr(1), text.substr(1));
  }
  return naive_fits(pattern.substr(1), text) ||
         (!text.empty() && naive_fits(pattern, text.substr(1)));
}

/// For a target that starts with a slash.
inline std::string naive_path(const std::string& target, bool resolves_dots) {
  const std::string path = target.substr(0, target.find_first_of("?#"));
  const auto is_digit = [&](std::size_t at) {
    return at < path.size() && std::isxdigit(static_cast<unsigned char>(path[at])) != 0;
  };
  std::string decoded;
  for (std::size_t at = 0; at < path.size(); ++at) {
    const bool is_escape = path[at] == '%' && is_digit(at + 1) && is_digit(at + 2);
    decoded +=
        is_escape ? static_cast<char>(std::stoi(path.substr(at + 1, 2), nullptr, 16)) : path[at];
    at += is_escape ? 2 : 0;
  }
  std::vector<std::string> segments;
  std::istringstream stream{decoded};
  for (std::string segment; std::getline(stream, segment, '/');) {
    if (resolves_dots && segment == "..") {
      segments.resize(std::max<std::size_t>(segments.size(), 1) - 1);
    } else if (!segment.empty() && !(resolves_dots && segment == ".")) {
      segments.push_back(segment);
    }
  }
  std::string result;
  for (const std::string& segment : segments) {
    result += "/" + segment;
  }
  return result.empty() ? "/" : result;
}

}  // namespace sluice::testing
