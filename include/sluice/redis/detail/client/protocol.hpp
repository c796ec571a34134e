#pragma once

#include <hiredis/hiredis.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <sluice/redis/script_runner.hpp>

namespace sluice::detail::redis {

/// A deleter that calls a C library's function.
template <auto release>
struct ReleaseWith {
  void operator()(auto* object) const noexcept { release(object); }
};

using Reply = std::unique_ptr<redisReply, ReleaseWith<freeReplyObject>>;

inline std::string_view text_of(const redisReply& reply) noexcept {
  return reply.str != nullptr ? std::string_view{reply.str, reply.len} : std::string_view{};
}

/// Commands on their way out. Every word goes with its length, so it may hold any bytes. The buffer
/// is used again, where hiredis would allocate several times for each command.
class Commands {
 public:
  void add(std::initializer_list<std::string_view> words) {
    begin(words.size());
    append_each(words);
  }

  /// `verb` is EVAL, with the script's source, or EVALSHA, with its digest.
  void add_script(std::string_view verb, std::string_view script, const ScriptCall& call) {
    begin(3 + call.keys.size() + call.arguments.size());
    append_each(
        std::initializer_list<std::string_view>{verb, script, std::to_string(call.keys.size())});
    append_each(call.keys);
    append_each(call.arguments);
  }

  [[nodiscard]] std::string_view bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::size_t count() const noexcept { return count_; }

  void clear() {
    constexpr std::size_t most_kept = 256 * 1024;
    bytes_.clear();
    if (bytes_.capacity() > most_kept) bytes_.shrink_to_fit();
    count_ = 0;
  }

 private:
  void begin(std::size_t words) {
    ++count_;
    append_length('*', words);
  }

  void append_each(const auto& words) {
    for (const std::string_view word : words) {
      append_length('$', word.size());
      bytes_.append(word).append("\r\n");
    }
  }

  void append_length(char mark, std::size_t length) {
    std::array<char, 24> line{mark};
    char* end = std::to_chars(&line[1], &line[21], length).ptr;
    *end++ = '\r';
    *end++ = '\n';
    bytes_.append(line.data(), static_cast<std::size_t>(end - line.data()));
  }

  std::string bytes_;
  std::size_t count_ = 0;
};

/// A server's error, fit for a log. Servers quote the arguments that they complain of, so it ends
/// at the first quotation. If it still holds a secret, only its first word, the code, is kept.
inline std::string safe_error_text(std::string_view error, std::string_view password,
                                   std::span<const std::string> keys = {}) {
  constexpr std::size_t longest = 240;
  std::size_t end = 0;
  for (; end < error.size(); ++end) {
    const char next = error[end];
    const bool is_in_word = end > 0 && error[end - 1] >= 'a' && error[end - 1] <= 'z';
    if (next < ' ' || next > '~' || next == '"' || next == '`') break;
    if (next == '\'' && !is_in_word && !error.starts_with("SLUICE")) break;
  }
  const auto shows = [&](std::string_view secret) {
    return !secret.empty() && error.find(secret) < end;
  };
  if (shows(password) || std::ranges::any_of(keys, shows)) {
    end = std::min(end, error.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
  }
  end = std::min(end, longest);
  return std::string{error.substr(0, end)}.append(end < error.size() ? "..." : "");
}

}  // namespace sluice::detail::redis
