#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace sluice::detail::redis {

struct SocketAddress {
  SocketAddress(const void* bytes, socklen_t length) : size{length} {
    std::memcpy(&storage, bytes, length);
  }

  [[nodiscard]] int family() const noexcept { return storage.ss_family; }

  sockaddr_storage storage{};
  socklen_t size;
};

/// A stream socket that never blocks, raises no SIGPIPE, and is closed by `exec`. After a call has
/// failed, `problem` says why.
class Socket {
 public:
  Socket() = default;
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(); }

  /// Once the socket can be written to, `finish_connect` tells how it went.
  bool begin_connect(const SocketAddress& address) {
    if (!adopt(::socket(address.family(), stream_type, 0))) return false;
    if (address.family() != AF_UNIX) tune_tcp();
    const auto* const target = reinterpret_cast<const sockaddr*>(&address.storage);
    return ::connect(descriptor_, target, address.size) == 0 || errno == EINPROGRESS || fail(errno);
  }

  bool finish_connect() {
    int error = 0;
    socklen_t size = sizeof error;
    if (::getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &error, &size) != 0) error = errno;
    return error == 0 || fail(error);
  }

  /// Makes this and `other` the two ends of one connection.
  bool pair_with(Socket& other) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, stream_type, 0, ends.data()) != 0) return fail(errno);
    return adopt(ends[0]) && other.adopt(ends[1]);
  }

  /// How many of the bytes the system took, which may be none.
  std::optional<std::size_t> write(std::string_view bytes) {
    const ssize_t size = ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size >= 0) return static_cast<std::size_t>(size);
    return may_try_again() ? std::optional<std::size_t>{0} : std::nullopt;
  }

  /// The bytes that have come, in `buffer`, which may be none.
  std::optional<std::string_view> read(std::span<char> buffer) {
    const ssize_t size = ::recv(descriptor_, buffer.data(), buffer.size(), 0);
    if (size > 0) return std::string_view{buffer.data(), static_cast<std::size_t>(size)};
    if (size < 0 && may_try_again()) return std::string_view{};
    if (size == 0) problem_ = "the server closed the connection";
    return std::nullopt;
  }

  void close() noexcept {
    if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
  }

  /// It is -1 while the socket is closed, and `poll` skips such an entry.
  [[nodiscard]] int descriptor() const noexcept { return descriptor_; }
  [[nodiscard]] const std::string& problem() const noexcept { return problem_; }

 private:
#if defined(SOCK_CLOEXEC)
  static constexpr int stream_type = SOCK_STREAM | SOCK_CLOEXEC;
#else
  static constexpr int stream_type = SOCK_STREAM;
#endif

  bool adopt(int descriptor) {
    if (descriptor < 0) return fail(errno);
    close();
    descriptor_ = descriptor;
    ::fcntl(descriptor_, F_SETFD, FD_CLOEXEC);
    ::fcntl(descriptor_, F_SETFL, O_NONBLOCK);
#if defined(SO_NOSIGPIPE)
    // Older releases of macOS do not know MSG_NOSIGNAL.
    set_option(SOL_SOCKET, SO_NOSIGPIPE, 1);
#endif
    return true;
  }

  /// Keep-alive probes stop a firewall from forgetting an idle connection, and find a dead one.
  void tune_tcp() const noexcept {
    set_option(IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
#if defined(TCP_KEEPIDLE)
    set_option(IPPROTO_TCP, TCP_KEEPIDLE, 15);
    set_option(IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(IPPROTO_TCP, TCP_KEEPCNT, 3);
#elif defined(TCP_KEEPALIVE)
    set_option(IPPROTO_TCP, TCP_KEEPALIVE, 15);
#endif
  }

  void set_option(int level, int name, int value) const noexcept {
    ::setsockopt(descriptor_, level, name, &value, sizeof value);
  }

  bool may_try_again() {
    return errno == EAGAIN || errno == EINTR || fail(errno);
  }

  bool fail(int error) {
    problem_ = std::generic_category().message(error);
    return false;
  }

  int descriptor_ = -1;
  std::string problem_;
};

}  // namespace sluice::detail::redis
