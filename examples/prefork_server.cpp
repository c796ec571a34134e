// One limit for four worker processes, kept across restarts, with no server to hold it.
//
//   prefork_server PORT FILE
//
// Each client gets 100 requests a day, whichever workers serve it. Kill a worker or the whole
// server, and the count goes on. A PORT of 0 takes a free one.

#include <sys/wait.h>
#include <unistd.h>

#include <sluice/httplib.hpp>
#include <sluice/mapped.hpp>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <string>
#include <system_error>
#include <thread>

using namespace std::chrono_literals;

namespace {

constexpr int worker_count = 4;

void require(bool succeeded, const char* step) {
  if (!succeeded) throw std::system_error{errno, std::generic_category(), step};
}

/// Only the parent keeps the pipe's writing end, so a worker reads its end when the parent dies.
void start_worker(httplib::Server& server, const std::array<int, 2>& parent_pipe) {
  const pid_t worker = ::fork();
  require(worker >= 0, "fork");
  if (worker > 0) {
    std::cout << "worker " << worker << std::endl;
    return;
  }
  ::close(parent_pipe[1]);
  std::thread{[&] {
    char byte = 0;
    std::_Exit(::read(parent_pipe[0], &byte, 1) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
  }}.detach();
  server.listen_after_bind();
  std::_Exit(EXIT_FAILURE);
}

void serve(int port, const char* file) {
  // The workers inherit the open file. Each could as well open it for itself.
  sluice::MappedLimiter<> limiter{file, sluice::Rate{100, 24h}, {.max_keys = 10'000}};
  const sluice::http::HttplibMiddleware limit{limiter};

  httplib::Server server;
  server.Get("/", limit([](const httplib::Request&, httplib::Response& response) {
               response.set_header("X-Worker", std::to_string(::getpid()));
               response.set_content("hello\n", "text/plain");
             }));
  if (port == 0) {
    port = server.bind_to_any_port("127.0.0.1");
    require(port > 0, "bind");
  } else {
    require(server.bind_to_port("127.0.0.1", port), "bind");
  }
  std::cout << "listening on http://127.0.0.1:" << port << std::endl;

  std::array<int, 2> parent_pipe{};
  require(::pipe(parent_pipe.data()) == 0, "pipe");
  for (int worker = 0; worker < worker_count; ++worker) {
    start_worker(server, parent_pipe);
  }
  // A worker that was killed is replaced. One that gave up ends the server.
  for (int status = 0; ::wait(&status) > 0 && WIFSIGNALED(status);) {
    start_worker(server, parent_pipe);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: prefork_server PORT FILE\n";
    return EXIT_FAILURE;
  }
  try {
    serve(std::stoi(argv[1]), argv[2]);
    std::cerr << "a worker could not accept connections\n";
  } catch (const std::exception& error) {  // such as another program's file
    std::cerr << error.what() << '\n';
  }
  return EXIT_FAILURE;
}
