#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <sluice/base/refuse.hpp>

namespace sluice::detail::redis {

/// Where a server listens. With port 0, `host` is the path of a Unix socket.
struct Address {
  std::string host;
  int port = 0;

  friend bool operator==(const Address&, const Address&) = default;

  [[nodiscard]] bool is_unix() const noexcept { return port == 0; }

  [[nodiscard]] std::string text() const {
    if (is_unix()) return host;
    const bool is_ipv6 = host.find(':') != std::string::npos;
    return (is_ipv6 ? '[' + host + ']' : host) + ':' + std::to_string(port);
  }
};

/// A server, and how to log in to it.
struct Endpoint {
  Address address;
  bool uses_tls = false;
  std::string user;
  std::string password;
  int database = 0;
  /// The login is only a guess, so the connection is used even if the server refuses it.
  bool is_login_optional = false;
  /// The server must confirm that it is a primary before it gets a call.
  bool must_be_primary = false;
};

inline constexpr int highest_port = 65'535;

/// The whole of `text` as a number from `lowest` to `highest`.
inline std::optional<int> parse_number(std::string_view text, int lowest, int highest,
                                       int base = 10) {
  int value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc{} || stop != end || value < lowest || value > highest) return std::nullopt;
  return value;
}

/// It quotes nothing, since in a mistyped URL any part may be the password.
[[noreturn]] inline void refuse_url(std::string_view cause) {
  refuse(std::string{"the Redis URL "}.append(cause));
}

inline std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text[index] != '%') {
      decoded += text[index];
      continue;
    }
    const std::string_view digits = text.substr(index + 1, 2);
    const std::optional<int> byte = parse_number(digits, 0, 255, 16);
    if (digits.size() != 2 || !byte) refuse_url("has a % without two hex digits; write % as %25");
    decoded += static_cast<char>(*byte);
    index += 2;
  }
  return decoded;
}

/// A lone word is the password, as redis-cli reads it.
inline void read_login(std::string_view login, Endpoint& endpoint) {
  if (const std::size_t colon = login.find(':'); colon != std::string_view::npos) {
    endpoint.user = percent_decoded(login.substr(0, colon));
    login.remove_prefix(colon + 1);
  }
  endpoint.password = percent_decoded(login);
}

inline int parse_database(std::string_view text) {
  const std::optional<int> database = parse_number(text, 0, std::numeric_limits<int>::max());
  if (!database) refuse_url("has a database that is not a number from 0 up");
  return *database;
}

inline Address parse_host_and_port(std::string_view text, int default_port = 6379) {
  const bool is_bracketed = text.starts_with('[');
  const std::size_t end = is_bracketed ? text.find(']') : std::min(text.find(':'), text.size());
  if (end == std::string_view::npos) refuse_url("has a [ without its ]");
  Address address{percent_decoded(is_bracketed ? text.substr(1, end - 1) : text.substr(0, end)),
                  default_port};
  if (address.host.empty()) refuse_url("has no host; an IPv6 address goes in [ ]");
  if (std::ranges::any_of(address.host, [](char c) { return c <= ' ' || c > '~' || c == ','; })) {
    refuse_url("has a character that no host name has");
  }
  text.remove_prefix(is_bracketed ? end + 1 : end);
  if (text.empty()) return address;
  const std::optional<int> port = parse_number(text.substr(1), 1, highest_port);
  if (text.front() != ':' || !port) refuse_url("has a port that is not a number from 1 to 65535");
  address.port = *port;
  return address;
}

inline Endpoint parse_tcp_url(std::string_view rest, bool uses_tls) {
  Endpoint endpoint;
  endpoint.uses_tls = uses_tls;
  // The last @, so that no part of a password with a bare @ or / is taken for the host.
  if (const std::size_t at = rest.rfind('@'); at != std::string_view::npos) {
    read_login(rest.substr(0, at), endpoint);
    rest.remove_prefix(at + 1);
  }
  if (rest.find_first_of("?#") != std::string_view::npos) {
    refuse_url("has a query or a fragment; settings go in RedisClientOptions");
  }
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  endpoint.address = parse_host_and_port(rest.substr(0, slash));
  if (slash + 1 < rest.size()) endpoint.database = parse_database(rest.substr(slash + 1));
  return endpoint;
}

inline Endpoint parse_unix_url(std::string_view rest) {
  // The shortest `sun_path` among the systems, less its terminator.
  constexpr std::size_t longest_path = 103;
  Endpoint endpoint;
  if (!rest.starts_with('/')) {
    const std::size_t at = rest.rfind("@/");
    if (at == std::string_view::npos) refuse_url("has no absolute path, as in unix:///run/redis");
    read_login(rest.substr(0, at), endpoint);
    rest.remove_prefix(at + 1);
  }
  const std::size_t query = std::min(rest.find('?'), rest.size());
  endpoint.address.host = percent_decoded(rest.substr(0, query));
  if (endpoint.address.host.size() > longest_path) refuse_url("has a path of over 103 bytes");
  if (endpoint.address.host.find('\0') != std::string::npos) refuse_url("has a zero in its path");
  rest.remove_prefix(query);
  if (rest.empty()) return endpoint;
  if (!rest.starts_with("?db=")) refuse_url("has a query other than ?db=NUMBER");
  endpoint.database = parse_database(rest.substr(4));
  return endpoint;
}

inline bool is_plain_scheme(std::string_view scheme) noexcept {
  return scheme == "redis" || scheme == "valkey";
}

inline bool is_tls_scheme(std::string_view scheme) noexcept {
  return scheme == "rediss" || scheme == "valkeys";
}

inline Endpoint parse_url(std::string_view url) {
  if (const std::size_t mark = url.find("://"); mark != std::string_view::npos) {
    const std::string_view scheme = url.substr(0, mark);
    const std::string_view rest = url.substr(mark + 3);
    if (is_plain_scheme(scheme)) return parse_tcp_url(rest, false);
    if (is_tls_scheme(scheme)) return parse_tcp_url(rest, true);
    if (scheme == "unix" || scheme == "redis+unix" || scheme == "valkey+unix")
      return parse_unix_url(rest);
  }
  refuse_url(
      "does not start with redis://, rediss://, valkey://, valkeys://, redis+sentinel:// or "
      "unix://");
}

}  // namespace sluice::detail::redis
