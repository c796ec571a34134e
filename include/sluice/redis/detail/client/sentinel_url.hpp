#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/redis/detail/client/url.hpp>

namespace sluice::detail::redis {

struct SentinelUrl {
  std::vector<Endpoint> sentinels;
  std::string service;
  /// How to log in to the primary. It has no address.
  Endpoint primary;
};

/// Removes the text up to the first `separator`, and that too, and returns the text.
inline std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

/// Sentinels often have no password, or that of the primary. So unless the query gives them a login
/// of their own, they are offered the primary's, and may refuse it.
inline Endpoint sentinel_login(std::string_view query, const Endpoint& primary) {
  Endpoint login;
  login.uses_tls = primary.uses_tls;
  if (query.empty()) {
    login.user = primary.user;
    login.password = primary.password;
    login.is_login_optional = true;
  }
  while (!query.empty()) {
    std::string_view value = take_until('&', query);
    const std::string_view name = take_until('=', value);
    if (name == "sentinel_user") {
      login.user = percent_decoded(value);
    } else if (name == "sentinel_password") {
      login.password = percent_decoded(value);
    } else {
      refuse_url("has a query other than sentinel_user and sentinel_password");
    }
  }
  return login;
}

/// Reads `redis+sentinel://[login@]host[:port],.../service[/database][?query]`. It returns nothing
/// for a URL of another scheme.
inline std::optional<SentinelUrl> parse_sentinel_url(std::string_view url) {
  constexpr std::string_view mark = "+sentinel://";
  constexpr int default_port = 26'379;
  const std::string_view scheme = url.substr(0, url.find(mark));
  if (scheme == url || !(is_plain_scheme(scheme) || is_tls_scheme(scheme))) return std::nullopt;
  url.remove_prefix(scheme.size() + mark.size());

  SentinelUrl parsed;
  parsed.primary.uses_tls = is_tls_scheme(scheme);
  parsed.primary.must_be_primary = true;
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    // Otherwise the end of a Sentinel's password could be taken for a host, and show in errors.
    if (url.find("?sentinel_") < at) refuse_url("has an @ in its query; write @ as %40");
    read_login(url.substr(0, at), parsed.primary);
    url.remove_prefix(at + 1);
  }
  std::string_view path = take_until('?', url);
  std::string_view hosts = take_until('/', path);
  Endpoint sentinel = sentinel_login(url, parsed.primary);
  do {
    sentinel.address = parse_host_and_port(take_until(',', hosts), default_port);
    parsed.sentinels.push_back(sentinel);
  } while (!hosts.empty());
  parsed.service = percent_decoded(take_until('/', path));
  if (parsed.service.empty()) refuse_url("names no service, as in redis+sentinel://host/service");
  if (!path.empty()) parsed.primary.database = parse_database(path);
  return parsed;
}

}  // namespace sluice::detail::redis
