#pragma once

#include <httplib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <future>
#include <iostream>
#include <stdexcept>
#include <string>
#include <system_error>

// Running cpp-httplib well. Nothing here is about rate limits.
namespace gateway {

inline constexpr const char* host = "127.0.0.1";

inline void tune(httplib::Server& server) {
  // Headers and body are two writes, and the second would wait 40 ms for an acknowledgement.
  server.set_tcp_nodelay(true);
  // A connection holds a thread for as long as it is open, so there are many, and none is held for
  // ever. By default a connection ends after five requests.
  server.new_task_queue = [] { return new httplib::ThreadPool{128}; };
  server.set_keep_alive_max_count(1000);
  server.set_keep_alive_timeout(2);
  server.set_payload_max_length(std::size_t{1} << 20U);
}

inline void route(httplib::Server& server, const httplib::Server::Handler& handler) {
  server.Get("/", handler);
  server.Post("/", handler);
  // A POST that states no length has no body, but cpp-httplib would wait for one.
  server.set_pre_routing_handler(
      [handler](const httplib::Request& request, httplib::Response& response) {
        if (request.method != "POST" || request.path != "/" ||
            request.has_header("Content-Length") || request.has_header("Transfer-Encoding")) {
          return httplib::Server::HandlerResponse::Unhandled;
        }
        handler(request, response);
        return httplib::Server::HandlerResponse::Handled;
      });
}

/// Returns the port, which the system chooses if `port` is 0.
inline int bind_port(httplib::Server& server, int port) {
  int listener = -1;
  // The default is SO_REUSEPORT, with which two servers would silently share one port.
  server.set_socket_options([&listener](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    listener = socket;
  });
  const int bound =
      port == 0 ? server.bind_to_any_port(host) : (server.bind_to_port(host, port) ? port : -1);
  // Listening again raises the backlog from five, with which a burst of connections waits seconds.
  if (bound < 0 || ::listen(listener, SOMAXCONN) != 0) {
    const std::error_code cause{errno, std::generic_category()};
    throw std::system_error{cause,
                            std::string{"cannot listen on "} + host + ":" + std::to_string(port)};
  }
  server.set_socket_options(nullptr);
  return bound;
}

/// Answers GET / and POST / until SIGINT or SIGTERM, and then finishes the requests under way.
/// Call it before any other thread starts.
inline void serve(int port, const httplib::Server::Handler& handler) {
  // Threads inherit this mask, so the signals reach only the `sigwait` below.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  httplib::Server server;
  tune(server);
  route(server, handler);
  const int bound = bind_port(server, port);

  std::future<bool> listening = std::async(std::launch::async, [&server] {
    const bool was_stopped = server.listen_after_bind();
    if (!was_stopped) ::kill(::getpid(), SIGTERM);
    return was_stopped;
  });
  // `stop` does nothing to a server that is not running yet.
  while (!server.is_running()) {
    if (listening.wait_for(std::chrono::milliseconds{1}) == std::future_status::ready) break;
  }
  std::cout << "listening on http://" << host << ':' << bound << std::endl;

  int received = 0;
  sigwait(&stop_signals, &received);
  server.stop();
  if (!listening.get()) throw std::runtime_error{"cannot accept connections any more"};
}

}  // namespace gateway
