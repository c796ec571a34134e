#pragma once

#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <sluice/redis/detail/client/protocol.hpp>
#include <sluice/redis/detail/client/url.hpp>
#include <sluice/units.hpp>

namespace sluice::detail::redis {

using Time = std::chrono::steady_clock::time_point;

inline Time now() noexcept {
  return std::chrono::steady_clock::now();
}

/// For macOS, whose older releases do not know MSG_NOSIGNAL.
inline void silence_sigpipe([[maybe_unused]] int socket) noexcept {
#if defined(SO_NOSIGPIPE)
  const int on = 1;
  ::setsockopt(socket, SOL_SOCKET, SO_NOSIGPIPE, &on, sizeof on);
#endif
}

/// A socket that hiredis connected. The reading and writing are done here, because hiredis raises
/// SIGPIPE and starts its timeout anew with every byte. After a failure it is of no further use.
class Socket {
 public:
  /// `usual_wait` is a time that most reads will have before their deadline.
  bool connect(const Address& address, Time deadline, Duration usual_wait) {
    const timeval timeout = to_timeval(deadline - now());
    const char* const host = address.host.c_str();
    context_.reset(address.is_unix() ? redisConnectUnixWithTimeout(host, timeout)
                                     : redisConnectWithTimeout(host, address.port, timeout));
    if (!context_) return fail("out of memory");
    if (!address.is_unix() && context_->err == 0) redisEnableKeepAlive(context_.get());
    if (context_->err == 0) redisSetTimeout(context_.get(), to_timeval(usual_wait));
    if (context_->err != 0) return fail(context_->errstr);
    ::fcntl(context_->fd, F_SETFD, FD_CLOEXEC);
    silence_sigpipe(context_->fd);
    usual_wait_ = usual_wait;
    return true;
  }

  bool write(std::string_view bytes, Time deadline) {
    while (!bytes.empty()) {
      const ssize_t sent =
          ::send(context_->fd, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (sent >= 0) {
        bytes.remove_prefix(static_cast<std::size_t>(sent));
      } else if (!may_try_again() || !wait_for(POLLOUT, deadline)) {
        return false;
      }
    }
    return true;
  }

  /// Some bytes, in `buffer`; none after a failure.
  std::string_view read(std::span<char> buffer, Time deadline) {
    for (;;) {
      const Duration left = deadline - now();
      // What came in time counts even if another server kept us from it, but not without end.
      if (left <= Duration{} && ++late_reads_ > most_late_reads) {
        time_out();
        return {};
      }
      // The socket's own timeout saves a poll. The kernel lets a long one run an eighth late.
      const int flags = left > usual_wait_ + usual_wait_ / 4 ? 0 : MSG_DONTWAIT;
      const ssize_t size = ::recv(context_->fd, buffer.data(), buffer.size(), flags);
      if (size > 0) return {buffer.data(), static_cast<std::size_t>(size)};
      if (size == 0) fail("the server closed the connection");
      if (size == 0 || !may_try_again() || !wait_for(POLLIN, deadline)) return {};
    }
  }

  /// Between calls a server has nothing to say, so anything to read means that it has hung up.
  [[nodiscard]] bool is_quiet() const noexcept {
    pollfd watched{context_->fd, POLLIN, 0};
    return late_reads_ == 0 && ::poll(&watched, 1, 0) == 0;
  }

  /// Always false.
  bool fail(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }

  [[nodiscard]] redisReader* reader() const noexcept { return context_->reader; }
  [[nodiscard]] const std::string& problem() const noexcept { return problem_; }
  [[nodiscard]] bool has_timed_out() const noexcept { return has_timed_out_; }

 private:
  static constexpr int most_late_reads = 64;

  /// At least 1 ms, since a timeout of 0 means none.
  static timeval to_timeval(Duration length) noexcept {
    const auto microseconds = std::max<Duration::rep>(length.count() / 1000, 1000);
    return {static_cast<time_t>(microseconds / 1'000'000),
            static_cast<suseconds_t>(microseconds % 1'000'000)};
  }

  bool may_try_again() {
    return errno == EAGAIN || errno == EINTR || fail(std::generic_category().message(errno));
  }

  bool wait_for(short event, Time deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now()).count();
    if (left <= 0) return time_out();
    pollfd watched{context_->fd, event, 0};
    return ::poll(&watched, 1, static_cast<int>(left)) >= 0 || may_try_again();
  }

  bool time_out() {
    has_timed_out_ = true;
    return fail("timed out");
  }

  std::unique_ptr<redisContext, ReleaseWith<redisFree>> context_;
  Duration usual_wait_{};
  int late_reads_ = 0;
  bool has_timed_out_ = false;
  std::string problem_;
};

}  // namespace sluice::detail::redis
