#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <string>
#include <string_view>

#include <sluice/policy/detail/attribute_names.hpp>

// A server takes many spellings of a path or a host for the same one. A policy sees one spelling,
// so that another is no way round a limit. Each function takes time linear in its text.
namespace sluice::detail {

/// Percent-decodes once, and merges runs of slashes. A `%` that starts no escape stays.
inline void append_decoded(std::string& path, std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    char letter = text[at];
    if (letter == '%' && at + 2 < text.size()) {
      const char* digits = text.data() + at + 1;
      unsigned char byte = 0;
      if (std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
        letter = static_cast<char>(byte);
        at += 2;
      }
    }
    if (letter != '/' || !path.ends_with('/')) path.push_back(letter);
  }
}

/// The target without a scheme and a host, which a request may have too: `http://host/login`.
inline std::string_view without_origin(std::string_view target) noexcept {
  if (target.starts_with('/')) return target;
  const std::size_t slash = target.find('/');
  if (slash == std::string_view::npos || !target.substr(slash - 1).starts_with("://"))
    return target;
  return target.substr(std::min(target.find('/', slash + 2), target.size()));
}

/// A request's path before and after `.` and `..` are resolved. Servers differ in which they route.
struct PathForms {
  std::string_view written;
  std::string_view resolved;

  [[nodiscard]] bool differ() const noexcept { return written.size() != resolved.size(); }
};

/// Puts paths into their normal form. Its results are valid until its next call.
class PathNormalizer {
 public:
  [[nodiscard]] PathForms normalize(std::string_view target) {
    const std::size_t plain = plain_length(target);
    if (plain != 0 && (plain == target.size() || target[plain] == '?')) [[likely]] {
      const std::string_view path = without_last_slash(target.substr(0, plain));
      return {path, path};
    }
    const std::string_view path = target.substr(0, std::min(target.find('?'), target.find('#')));
    written_.assign("/");
    append_decoded(written_, without_origin(path));
    return {without_last_slash(written_), resolve(without_last_slash(written_))};
  }

 private:
  /// How much of the target's start is a path in normal form, as all of most are.
  static std::size_t plain_length(std::string_view target) noexcept {
    if (!target.starts_with('/')) return 0;
    std::size_t end = 1;
    for (; end < target.size(); ++end) {
      const char letter = target[end];
      if (letter > '?') continue;
      if (letter == '?' || letter == '#' || letter == '%') break;
      if ((letter == '/' || letter == '.') && target[end - 1] == '/') break;
    }
    return end;
  }

  static std::string_view without_last_slash(std::string_view path) noexcept {
    if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
    return path;
  }

  std::string_view resolve(std::string_view path) {
    resolved_.clear();
    while (!path.empty()) {
      const std::string_view segment = path.substr(0, path.find('/', 1));
      path.remove_prefix(segment.size());
      if (segment == "/..") {
        if (!resolved_.empty()) resolved_.resize(resolved_.rfind('/'));
      } else if (segment != "/.") {
        resolved_.append(segment);
      }
    }
    if (resolved_.empty()) resolved_.assign("/");
    return resolved_;
  }

  std::string written_;
  std::string resolved_;
};

/// Without its port and its last dot. The colons of `[2001:db8::1]` stay.
inline std::string_view bare_host(std::string_view host) noexcept {
  const std::size_t name_end = host.starts_with('[') ? host.find(']') : 0;
  host = host.substr(0, host.find(':', name_end));
  if (host.ends_with('.')) host.remove_suffix(1);
  return host;
}

inline std::string_view assign_lower_case(std::string& buffer, std::string_view text) {
  buffer.resize(text.size());
  std::ranges::transform(text, buffer.begin(), [](char letter) { return lower_case_of(letter); });
  return buffer;
}

/// The text itself if it has no small letter, as most methods do. Otherwise it lies in `buffer`.
inline std::string_view in_upper_case(std::string& buffer, std::string_view text) {
  const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  if (std::ranges::none_of(text, is_small)) return text;
  buffer.assign(text);
  for (char& letter : buffer) {
    if (is_small(letter)) letter = static_cast<char>(letter - 'a' + 'A');
  }
  return buffer;
}

}  // namespace sluice::detail
