#pragma once

#include <gtest/gtest.h>
#include <httplib.h>

#include <csignal>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/process.hpp"

namespace sluice::testing {

using Words = std::vector<std::string>;
using Statuses = std::vector<int>;

/// A client of a port of 127.0.0.1. All of 127.0.0.0/8 is loopback, so each can have its own
/// address.
class Visitor {
 public:
  explicit Visitor(int port, const std::string& address = "127.0.0.1")
      : client_{"127.0.0.1", port} {
    client_.set_interface(address);
    client_.set_tcp_nodelay(true);
    client_.set_keep_alive(true);
  }

  httplib::Response get(const httplib::Headers& fields = {}) {
    return answer(client_.Get("/", fields));
  }

  httplib::Response post(const std::string& body) {
    return answer(client_.Post("/", body, "text/plain"));
  }

  httplib::Response send(const std::string& method, const std::string& path,
                         const std::string& body = {}, const httplib::Headers& fields = {}) {
    httplib::Request request;
    request.method = method;
    request.path = path;
    request.headers = fields;
    request.body = body;
    return answer(client_.send(request));
  }

  Statuses statuses(int requests, const httplib::Headers& fields = {}) {
    Statuses seen;
    for (int request = 0; request < requests; ++request) {
      seen.push_back(get(fields).status);
    }
    return seen;
  }

 private:
  static httplib::Response answer(const httplib::Result& result) {
    if (!result) throw std::runtime_error{"no response: " + httplib::to_string(result.error())};
    return *result;
  }

  httplib::Client client_;
};

/// The program, started with exactly these flags.
struct GatewayRun {
  explicit GatewayRun(Words flags) : process{command(std::move(flags)), folder.path() / "log"} {}

  static Words command(Words flags) {
    flags.insert(flags.begin(), SLUICE_GATEWAY);
    return flags;
  }

  TemporaryFolder folder;
  Process process;
};

/// What a run that must fail printed.
inline std::string complaint(const Words& flags) {
  GatewayRun run{flags};
  EXPECT_TRUE(eventually([&] { return !run.process.is_running(); }));
  run.process.signal(SIGKILL);
  EXPECT_EQ(run.process.wait(), 1);
  return run.process.output();
}

/// The program, ready for requests.
class Gateway {
 public:
  explicit Gateway(Words flags, int port = 0) : run_{with_port(std::move(flags), port)} {
    constexpr std::string_view ready = "listening on http://127.0.0.1:";
    eventually([&] { return log().ends_with('\n') || !run_.process.is_running(); });
    if (!log().starts_with(ready)) throw std::runtime_error{"the gateway said: " + log()};
    port_ = std::stoi(log().substr(ready.size()));
  }

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::string log() const { return run_.process.output(); }
  [[nodiscard]] Visitor from(const std::string& address) const { return Visitor{port_, address}; }

  void signal(int number) { run_.process.signal(number); }

  /// The exit code.
  int stop(int number) {
    signal(number);
    return run_.process.wait();
  }

 private:
  static Words with_port(Words flags, int port) {
    flags.insert(flags.end(), {"--port", std::to_string(port)});
    return flags;
  }

  GatewayRun run_;
  int port_ = 0;
};

inline httplib::Headers forwarded_for(const std::string& addresses) {
  return {{"X-Forwarded-For", addresses}};
}

}  // namespace sluice::testing
