#include "support/redis_proxy.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <list>
#include <utility>
#include <vector>

namespace sluice::testing {
namespace {

using Clock = std::chrono::steady_clock;

/// Empty at the end of the stream.
std::string read_some(int socket) {
  std::array<char, 65'536> buffer;
  const ssize_t size = ::recv(socket, buffer.data(), buffer.size(), 0);
  return {buffer.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
}

bool write_all(int socket, const std::string& bytes) {
  return ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
}

/// A client's connection, and the one to the server that was opened for it.
struct Relay {
  Relay(int accepted, int server_port) : client{accepted} {
    for (const int end : {client, server}) {
      const int on = 1;
      ::setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      ::fcntl(end, F_SETFD, FD_CLOEXEC);
    }
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(server_port));
    ::inet_pton(AF_INET, "127.0.0.1", &address.sin_addr);
    is_open = ::connect(server, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  }
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  ~Relay() {
    for (const int end : {client, server}) {
      // A forked child may hold the descriptor too, so closing it would not be enough.
      ::shutdown(end, SHUT_RDWR);
      ::close(end);
    }
  }

  void pass_due_replies() {
    for (; is_open && !held.empty() && held.front().first <= Clock::now(); held.pop_front()) {
      is_open = write_all(client, held.front().second);
    }
  }

  int client;
  int server = ::socket(AF_INET, SOCK_STREAM, 0);
  bool is_open = false;
  std::deque<std::pair<Clock::time_point, std::string>> held;
};

}  // namespace

SlowProxy::SlowProxy(int server_port, std::chrono::milliseconds delay)
    : server_port_{server_port}, delay_{delay} {
  ::listen(listener_.descriptor, 1024);
  thread_ = std::thread{[this] { relay_until_stopped(); }};
}

SlowProxy::~SlowProxy() {
  is_stopping_ = true;
  thread_.join();
  ::close(listener_.descriptor);
}

void SlowProxy::relay_until_stopped() {
  using std::chrono::milliseconds;
  std::list<Relay> relays;
  while (!is_stopping_) {
    std::vector<pollfd> watched{{listener_.descriptor, POLLIN, 0}};
    milliseconds pause{10};
    for (const Relay& relay : relays) {
      watched.push_back({relay.client, POLLIN, 0});
      watched.push_back({relay.server, POLLIN, 0});
      if (relay.held.empty()) continue;
      const auto left = std::chrono::ceil<milliseconds>(relay.held.front().first - Clock::now());
      pause = std::clamp(left, milliseconds{0}, pause);
    }
    ::poll(watched.data(), watched.size(), static_cast<int>(pause.count()));

    std::size_t next = 1;
    for (Relay& relay : relays) {
      if (watched[next++].revents != 0)
        relay.is_open = write_all(relay.server, read_some(relay.client));
      if (watched[next++].revents != 0) {
        const milliseconds delay = delay_.load() + extra_delay_.exchange({});
        relay.held.emplace_back(Clock::now() + delay, read_some(relay.server));
        if (relay.held.back().second.empty()) relay.is_open = false;
      }
      relay.pass_due_replies();
    }
    if (watched[0].revents != 0) {
      ++opened_;
      relays.emplace_back(::accept(listener_.descriptor, nullptr, nullptr), server_port_);
    }
    const bool cuts_all = must_cut_.exchange(false);
    closed_ += static_cast<int>(
        relays.remove_if([&](const Relay& relay) { return cuts_all || !relay.is_open; }));
  }
}

}  // namespace sluice::testing
