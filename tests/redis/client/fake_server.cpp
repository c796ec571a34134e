#include "redis/client/fake_server.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <utility>

namespace sluice::testing {

std::string Peer::read() const {
  std::array<char, 65'536> buffer;
  const ssize_t size = ::recv(descriptor, buffer.data(), buffer.size(), 0);
  return {buffer.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
}

bool Peer::write(std::string_view bytes) const {
  return ::send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
}

void Peer::relay_to(int port, const std::function<bool()>& passes_reply) const {
  const Peer server{::socket(AF_INET, SOCK_STREAM, 0)};
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  ::inet_pton(AF_INET, "127.0.0.1", &address.sin_addr);
  bool is_open =
      ::connect(server.descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  std::array<pollfd, 2> ends{{{descriptor, POLLIN, 0}, {server.descriptor, POLLIN, 0}}};
  while (is_open && ::poll(ends.data(), ends.size(), -1) > 0) {
    is_open = ends[0].revents != 0 ? server.write(read()) : passes_reply() && write(server.read());
  }
  ::close(server.descriptor);
}

FakeServer::FakeServer(std::function<void(Peer)> serve) : serve_{std::move(serve)} {
  ::listen(listener_.descriptor, 64);
  acceptor_ = std::thread{[this] { accept_until_stopped(); }};
}

FakeServer::~FakeServer() {
  is_stopping_ = true;
  acceptor_.join();
  ::close(listener_.descriptor);
}

void FakeServer::accept_until_stopped() {
  std::vector<std::pair<Peer, std::thread>> served;
  while (!is_stopping_) {
    pollfd watched{listener_.descriptor, POLLIN, 0};
    if (::poll(&watched, 1, 10) <= 0) continue;
    const Peer peer{::accept(listener_.descriptor, nullptr, nullptr)};
    ++connections_;
    served.emplace_back(peer, [this, peer] {
      serve_(peer);
      ::shutdown(peer.descriptor, SHUT_RDWR);
    });
  }
  for (auto& [peer, thread] : served) {
    ::shutdown(peer.descriptor, SHUT_RDWR);
    thread.join();
    ::close(peer.descriptor);
  }
}

}  // namespace sluice::testing
