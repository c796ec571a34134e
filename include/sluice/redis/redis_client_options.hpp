#pragma once

#include <chrono>
#include <string>

#include <sluice/types/any_duration.hpp>

namespace sluice {

/// For `rediss://`. The server's certificate and name are always verified. Files are PEM.
struct RedisTlsOptions {
  /// The authorities to trust. By default, the system's.
  std::string ca_file{};
  /// The client's own certificate and key, for a server that asks for one.
  std::string certificate_file{};
  std::string key_file{};
  /// The name that every server's certificate must bear. By default, the host connected to.
  std::string server_name{};
};

struct RedisClientOptions {
  /// For opening one connection, with its TLS handshake and login.
  AnyDuration connect_timeout = std::chrono::milliseconds{200};
  /// For a whole call: queueing, looking up a name, connecting, redirects and the reply.
  AnyDuration command_timeout = std::chrono::milliseconds{500};
  /// The most connections to each server. Calls share one; more serve to get around a stalled one.
  int pool_size = 8;
  /// Once a server counts as down, calls to it fail at once for this long, or until it answers.
  AnyDuration outage_pause = std::chrono::seconds{1};
  RedisTlsOptions tls{};
};

}  // namespace sluice
