#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/redis/detail/client/breaker.hpp>
#include <sluice/redis/detail/client/connection.hpp>
#include <sluice/redis/detail/client/pool.hpp>
#include <sluice/redis/detail/client/protocol.hpp>
#include <sluice/redis/detail/client/socket.hpp>
#include <sluice/redis/detail/client/tls.hpp>
#include <sluice/redis/detail/client/url.hpp>
#include <sluice/redis/redis_client_options.hpp>
#include <sluice/redis/script_runner.hpp>

namespace sluice::detail::redis {

/// One server. Its connections are used through a `Lease`.
struct Node {
  Node(Endpoint where, const RedisClientOptions& settings, const TlsContext* context)
      : endpoint{std::move(where)}, options{settings}, tls{context}, pool{settings.pool_size} {}

  [[nodiscard]] RedisError error(RedisError::Kind kind, std::string_view cause) const {
    return {kind, endpoint.address.text().append(": ").append(cause)};
  }

  const Endpoint endpoint;
  const RedisClientOptions& options;
  const TlsContext* const tls;
  Pool pool;
  Breaker breaker;
};

/// The use of one connection for one round trip. Its end tells the breaker how that went.
class Lease {
 public:
  Lease(Node& node, Time deadline) noexcept : node_{node}, deadline_{deadline} {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  ~Lease() {
    const bool has_connection = place_ && place_->connection;
    if (has_connection && connection().has_timed_out() && !has_reply_) {
      // A server is not to blame for a call that came to it with little time left.
      was_slow_ |= is_probe_ || deadline_ - start_ >= node_.options.command_timeout.get() / 2;
    }
    if (was_slow_) {
      node_.breaker.trip(now() + node_.options.outage_pause.get());
      node_.pool.close_all();
    }
    if (is_probe_) node_.breaker.end_probe(!was_slow_);
    if (has_connection && !connection().is_in_step()) place_->connection.reset();
    if (place_) node_.pool.give_back(std::move(*place_));
  }

  /// Gets a live connection. After an error nothing was sent, and nothing may be.
  std::optional<RedisError> begin() {
    const Breaker::Entry entry = node_.breaker.enter(now());
    if (entry == Breaker::Entry::barred) return unreachable(barred);
    is_probe_ = entry == Breaker::Entry::probe;

    place_ = node_.pool.take(deadline_);
    if (!place_) return unreachable("timed out waiting for a free connection");
    if (!is_probe_ && node_.breaker.is_tripped()) return unreachable(barred);
    start_ = now();
    if (start_ >= deadline_) return unreachable("timed out before the call was sent");
    if (place_->connection && connection().is_alive()) return std::nullopt;
    return connect();
  }

  [[nodiscard]] Commands& commands() { return connection().commands(); }
  void send() { connection().send(deadline_); }

  /// If it is null, `failure` says why.
  Reply receive() {
    Reply reply = connection().receive(deadline_);
    has_reply_ |= reply != nullptr;
    return reply;
  }

  [[nodiscard]] RedisError failure() const {
    return node_.error(RedisError::Kind::no_reply, "no reply: " + connection().problem());
  }

  [[nodiscard]] Node& node() const noexcept { return node_; }

 private:
  static constexpr std::string_view barred = "not tried, since it timed out a moment ago";

  [[nodiscard]] Connection& connection() const { return *place_->connection; }

  [[nodiscard]] RedisError unreachable(std::string_view cause) const {
    return node_.error(RedisError::Kind::unreachable, cause);
  }

  std::optional<RedisError> connect() {
    place_->connection.reset();
    const Duration command_timeout = node_.options.command_timeout.get();
    const Duration timeout = std::min(node_.options.connect_timeout.get(), command_timeout);
    auto fresh = std::make_unique<Connection>();
    const std::optional<RedisError> error =
        fresh->open(node_.endpoint, node_.tls, std::min<Time>(deadline_, start_ + timeout),
                    command_timeout / 2);
    if (!error) {
      place_->connection = std::move(fresh);
      return std::nullopt;
    }
    was_slow_ = now() - start_ >= timeout / 2;
    return node_.error(error->kind, error->message);
  }

  Node& node_;
  Time deadline_;
  Time start_{};
  std::optional<Pool::Place> place_;
  bool is_probe_ = false;
  bool has_reply_ = false;
  bool was_slow_ = false;
};

}  // namespace sluice::detail::redis
