#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <sluice/redis/detail/client/dispatch.hpp>
#include <sluice/redis/detail/client/router.hpp>
#include <sluice/redis/redis_client_options.hpp>
#include <sluice/redis/script_runner.hpp>

namespace sluice {

/// Runs scripts on Redis, Valkey or a cluster of either. Copies share one pool of connections, and
/// any thread may make any call. It reconnects by itself, raises no SIGPIPE, and never sends again
/// a script that may have run. A client that has made a call must not be used across `fork`.
class RedisClient {
 public:
  using Options = RedisClientOptions;

  /// Takes `redis://[[user]:password@]host[:port][/database]`, the same with `rediss://` for TLS,
  /// or `unix://[[user]:password@]/path[?db=database]`. It refuses a bad URL or option, and does
  /// not connect.
  explicit RedisClient(std::string_view url, const Options& options = {})
      : RedisClient{std::vector{std::string{url}}, options} {}

  /// Several ways into one store: nodes of a cluster, or a primary and its replicas.
  explicit RedisClient(const std::vector<std::string>& urls, const Options& options = {})
      : router_{std::make_shared<detail::redis::Router>(urls, options)} {}

  /// Without this, `{"a", "b"}` would be read as the two ends of one string.
  explicit RedisClient(std::initializer_list<const char*> urls, const Options& options = {})
      : RedisClient{std::vector<std::string>(urls.begin(), urls.end()), options} {}

  // Moving copies, so that no handle is ever empty.
  RedisClient(const RedisClient&) = default;
  RedisClient& operator=(const RedisClient&) = default;
  ~RedisClient() = default;

  /// Returns within `command_timeout`, not counting the system's look-up of a host name.
  [[nodiscard]] ScriptReply run(const RedisScript& script, const ScriptCall& call) const {
    ScriptReply reply;
    detail::redis::Dispatch{*router_, script, {&call, 1}, {&reply, 1}}.run();
    return reply;
  }

  /// Pipelines the calls, to all their servers at once. The batch shares one `command_timeout`.
  [[nodiscard]] std::vector<ScriptReply> run_batch(const RedisScript& script,
                                                   std::span<const ScriptCall> calls) const {
    std::vector<ScriptReply> replies(calls.size());
    detail::redis::Dispatch{*router_, script, calls, replies}.run();
    return replies;
  }

  void run_async(const RedisScript& script, ScriptCall call,
                 std::function<void(ScriptReply)> done) const {
    std::thread{[client = *this, &script, call = std::move(call), done = std::move(done)] {
      done(client.run(script, call));
    }}.detach();
  }

 private:
  std::shared_ptr<detail::redis::Router> router_;
};

}  // namespace sluice
