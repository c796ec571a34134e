#pragma once

#include <hiredis/hiredis.h>

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/redis/detail/client/protocol.hpp>
#include <sluice/redis/detail/client/socket.hpp>
#include <sluice/redis/detail/client/tls.hpp>
#include <sluice/redis/detail/client/url.hpp>
#include <sluice/redis/script_runner.hpp>
#include <sluice/units.hpp>

namespace sluice::detail::redis {

/// A logged-in connection, for one thread at a time: add commands, send them, receive each reply.
class Connection {
 public:
  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  /// It waits for the login's replies, or a script could run as another user or in database 0.
  std::optional<RedisError> open(const Endpoint& endpoint, const TlsContext* tls, Time deadline,
                                 Duration usual_wait) {
    if (!socket_.connect(endpoint.address, deadline, usual_wait)) return cannot_connect();
    if (endpoint.uses_tls) {
      tls_ = tls->secure(socket_, endpoint.address.host, deadline);
      if (!tls_) return cannot_connect();
    }
    if (!endpoint.user.empty()) {
      commands_.add({"AUTH", endpoint.user, endpoint.password});
    } else if (!endpoint.password.empty()) {
      commands_.add({"AUTH", endpoint.password});
    }
    if (endpoint.database != 0) commands_.add({"SELECT", std::to_string(endpoint.database)});
    if (commands_.count() > 0) send(deadline);
    while (replies_owed_ > 0) {
      const Reply reply = receive(deadline);
      if (!reply) return cannot_connect();
      if (reply->type == REDIS_REPLY_ERROR) {
        return RedisError{RedisError::Kind::refused,
                          "cannot log in: " + safe_error_text(text_of(*reply), endpoint.password)};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] Commands& commands() noexcept { return commands_; }

  /// A failure shows in `receive`, since some of the commands may have got through.
  void send(Time deadline) {
    replies_owed_ += commands_.count();
    const std::string_view bytes = commands_.bytes();
    static_cast<void>(tls_ ? tls_->write(bytes, deadline) : socket_.write(bytes, deadline));
    commands_.clear();
  }

  /// Null from the first failure on.
  Reply receive(Time deadline) {
    std::array<char, 16 * 1024> buffer;
    while (problem().empty()) {
      void* reply = nullptr;
      if (redisReaderGetReply(socket_.reader(), &reply) != REDIS_OK) {
        socket_.fail("the reply is not in Redis's protocol");
      } else if (reply != nullptr) {
        --replies_owed_;
        return Reply{static_cast<redisReply*>(reply)};
      } else {
        const std::string_view bytes =
            tls_ ? tls_->read(buffer, deadline) : socket_.read(buffer, deadline);
        redisReaderFeed(socket_.reader(), bytes.data(), bytes.size());
      }
    }
    return nullptr;
  }

  /// Whether the next reply would be the next command's, and not one left over.
  [[nodiscard]] bool is_in_step() const noexcept {
    return problem().empty() && replies_owed_ == 0 && commands_.count() == 0 &&
           socket_.reader()->pos == socket_.reader()->len;
  }

  [[nodiscard]] bool is_alive() const noexcept { return socket_.is_quiet(); }
  [[nodiscard]] bool has_timed_out() const noexcept { return socket_.has_timed_out(); }
  [[nodiscard]] const std::string& problem() const noexcept { return socket_.problem(); }

 private:
  [[nodiscard]] RedisError cannot_connect() const {
    return {RedisError::Kind::unreachable, "cannot connect: " + problem()};
  }

  Socket socket_;
  std::unique_ptr<TlsStream> tls_;
  Commands commands_;
  std::size_t replies_owed_ = 0;
};

}  // namespace sluice::detail::redis
