#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sluice/base/refuse.hpp>
#include <sluice/redis/detail/client/name_lookup.hpp>
#include <sluice/redis/detail/client/sentinel_url.hpp>
#include <sluice/redis/detail/client/tls.hpp>
#include <sluice/redis/detail/client/url.hpp>
#include <sluice/redis/redis_client_options.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail::redis {

/// A client's URLs and options, checked.
struct Settings {
  Settings(const std::vector<std::string>& urls, const RedisClientOptions& options)
      : connect_timeout{options.connect_timeout.get()},
        command_timeout{options.command_timeout.get()},
        outage_pause{options.outage_pause.get()},
        pool_size{options.pool_size} {
    constexpr Duration shortest = std::chrono::milliseconds{1};
    constexpr Duration longest = std::chrono::hours{24};
    Range<Duration>{"connect_timeout", shortest, longest}.require(connect_timeout);
    Range<Duration>{"command_timeout", shortest, longest}.require(command_timeout);
    Range<Duration>{"outage_pause", Duration{}, longest}.require(outage_pause);
    Range<Cost>{"pool_size", 1, 10'000}.require(pool_size);
    read_urls(urls);

    const RedisTlsOptions& files = options.tls;
    if (login.uses_tls) {
      tls = make_tls_context(files);
    } else if (!(files.ca_file + files.certificate_file + files.key_file + files.server_name)
                    .empty()) {
      refuse("TLS options are set, but the Redis URL does not start with rediss://");
    }
  }

  Duration connect_timeout;
  Duration command_timeout;
  Duration outage_pause;
  int pool_size;
  /// The servers that the URLs name. They are Sentinels if there is a `service`.
  std::vector<Endpoint> seeds;
  std::string service;
  /// How to log in to a server that a cluster or a Sentinel names.
  Endpoint login;
  std::shared_ptr<const TlsContext> tls;
  Resolver resolver = ask_system_resolver;

 private:
  void read_urls(const std::vector<std::string>& urls) {
    if (urls.empty()) refuse("a RedisClient needs at least one URL");
    for (const std::string& url : urls) {
      if (std::optional<SentinelUrl> group = parse_sentinel_url(url)) {
        if (urls.size() > 1) refuse("a Sentinel URL must be the only one; it can list many hosts");
        seeds = std::move(group->sentinels);
        service = std::move(group->service);
        login = std::move(group->primary);
        return;
      }
      seeds.push_back(parse_url(url));
      if (seeds.back().uses_tls != seeds.front().uses_tls) {
        refuse("some Redis URLs use TLS, and some do not");
      }
    }
    login = seeds.front();
  }
};

}  // namespace sluice::detail::redis
