#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <stdexcept>
#include <string>

namespace sluice::testing {

/// A connection to an example server, on which a request can be left open.
class ExampleConnection {
 public:
  template <class Server>
  explicit ExampleConnection(const Server& server) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(server.port());
    ::inet_pton(AF_INET, "127.0.0.1", &address.sin_addr);
    if (::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      ::close(socket_);
      throw std::runtime_error{"cannot connect to the server"};
    }
  }

  ExampleConnection(const ExampleConnection&) = delete;
  ExampleConnection& operator=(const ExampleConnection&) = delete;
  ~ExampleConnection() { ::close(socket_); }

  /// The request is a HEAD, so its response ends with its header.
  void send(const std::string& path) const {
    const std::string request = "HEAD " + path + " HTTP/1.1\r\nHost: test\r\n\r\n";
    if (::write(socket_, request.data(), request.size()) < 0) {
      throw std::runtime_error{"cannot send a request"};
    }
  }

  [[nodiscard]] std::string receive() const {
    std::string response;
    while (!response.ends_with("\r\n\r\n")) {
      std::array<char, 1024> bytes{};
      const ssize_t count = ::read(socket_, bytes.data(), bytes.size());
      if (count <= 0) throw std::runtime_error{"the server hung up"};
      response.append(bytes.data(), static_cast<std::size_t>(count));
    }
    return response;
  }

  std::string ask(const std::string& path) const {
    send(path);
    return receive();
  }

 private:
  int socket_ = ::socket(AF_INET, SOCK_STREAM, 0);
};

}  // namespace sluice::testing
