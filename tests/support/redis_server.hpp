#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/process.hpp"

namespace sluice::testing {

/// A reply of any type. An integer has its digits in `text` too.
struct RawReply {
  bool is_error = false;
  bool is_nil = false;
  std::int64_t integer = 0;
  std::string text;
  std::vector<RawReply> elements;
};

/// A real server on a free port of 127.0.0.1 and on a Unix socket, which saves nothing. The program
/// is the one that CMake found, or the path in the environment variable SLUICE_REDIS_SERVER.
class RedisServer {
 public:
  /// The settings go on the command line, such as `{"--maxmemory", "1mb"}`. With `port_setting`
  /// "--tls-port", the port speaks TLS. With "--sentinel" as the last setting, it is a Sentinel.
  explicit RedisServer(std::vector<std::string> settings = {}, std::string port_setting = "--port");

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  [[nodiscard]] std::string url() const { return "redis://" + address(); }
  [[nodiscard]] std::string socket_path() const { return folder_.path() / "socket"; }

  /// Sends one command on a connection of its own. Throws if there is no reply.
  RawReply command(const std::vector<std::string>& words) const;

  /// The number after `name` in INFO, such as "connected_clients:" or "cmdstat_eval:calls=". It is
  /// 0 where INFO has no such name.
  [[nodiscard]] std::int64_t statistic(std::string_view name) const;

  void kill() { process_.reset(); }

  /// Kills the server if it runs, and starts an empty one on the same port.
  void restart();

  /// A frozen server's connections stay open, and new ones are accepted, but none is answered.
  void freeze();
  void thaw();

 private:
  bool start();

  std::vector<std::string> settings_;
  std::string port_setting_;
  TemporaryFolder folder_;
  int port_ = 0;
  std::optional<Process> process_;
};

}  // namespace sluice::testing
