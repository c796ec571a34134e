#pragma once

#include <sluice/policy/beast.hpp>
#include <sluice/policy/httplib.hpp>

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

#include "http/server.hpp"
#include "support/process.hpp"

namespace sluice::testing {

struct PolicyServerOptions {
  http::Fields fields = http::Fields::all;
  bool problem_json = false;
};

/// A real server behind a policy, which answers every path as `HttpServer` does. A request's field
/// `Plan` becomes the attribute `plan`, and `Peer` becomes `address`. A denial's field `Denied-By`
/// is the binding limit.
class PolicyServer : public HttpServer {
 public:
  /// For each verdict, the limits that had no room.
  [[nodiscard]] std::vector<std::string> verdicts() const {
    const std::lock_guard guard{mutex_};
    return verdicts_;
  }

  /// The responses to `/stream` whose handler has returned, and which wait for `end_streams`.
  [[nodiscard]] int streams() const { return streams_; }
  virtual void end_streams() = 0;

 protected:
  template <class F>
  auto options_of(const PolicyServerOptions& given,
                  Toy::Request (*to_toy)(const typename F::Request&)) {
    using Request = typename F::Request;
    return typename http::Middleware<F, Policy>::Options{
        .attributes = [to_toy](const Request& request) { return attributes_of(to_toy(request)); },
        .fields = given.fields,
        .problem_json = given.problem_json,
        .on_denial =
            [](const Request&, typename F::Response& response, const Admission& denial) {
              F::set_field(response, "Denied-By", denial.binding()->limit->name);
            },
        .on_admission = [this](const Request&, const Admission& admission) { note(admission); }};
  }

  void count_stream() { ++streams_; }

 private:
  static Attributes attributes_of(const Toy::Request& request) {
    Attributes own;
    if (request.fields.contains("Plan")) own.set("plan", joined(request.fields, "Plan"));
    if (request.fields.contains("Peer")) own.set("address", joined(request.fields, "Peer"));
    return own;
  }

  void note(const Admission& admission) {
    std::string names;
    for (const AppliedLimit& applied : admission.limits()) {
      if (!applied.decision) names.append(applied.limit->name);
    }
    const std::lock_guard guard{mutex_};
    verdicts_.push_back(names);
  }

  mutable std::mutex mutex_;
  std::vector<std::string> verdicts_;
  std::atomic<int> streams_ = 0;
};

/// It has no route for `/missing`. `is_guarded` guards the server in place of each route.
class HttplibPolicyServer final : public PolicyServer {
 public:
  HttplibPolicyServer(Policy& policy, const PolicyServerOptions& options, bool is_guarded)
      : limit_{policy, options_of<http::Httplib>(options, to_toy)} {
    const auto plain = [this](const httplib::Request& request, httplib::Response& response) {
      if (request.path == "/stream") return stream(response);
      const Toy::Response reply = answer(to_toy(request));
      response.status = reply.status;
      response.set_content(reply.body, "text/plain");
    };
    if (is_guarded) limit_.guard(server_);
    const httplib::Server::Handler handler = is_guarded ? plain : limit_(plain);
    server_.Get("(?!/missing).*", handler).Post("(?!/missing).*", handler);
    server_.set_tcp_nodelay(true).set_keep_alive_max_count(1000);
    port_ = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::thread{[this] { server_.listen_after_bind(); }};
    eventually([this] { return server_.is_running(); });
  }

  ~HttplibPolicyServer() override {
    may_end_streams_ = true;
    server_.stop();
    thread_.join();
  }

  [[nodiscard]] int port() const override { return port_; }
  void end_streams() override { may_end_streams_ = true; }
  [[nodiscard]] int released_streams() const { return released_streams_; }

 private:
  static Toy::Request to_toy(const httplib::Request& request) {
    return {request.method,
            request.path,
            {request.headers.begin(), request.headers.end()},
            request.body};
  }

  void stream(httplib::Response& response) {
    const auto provide = [this](std::size_t, std::size_t, httplib::DataSink& sink) {
      count_stream();
      return eventually([this] { return may_end_streams_.load(); }) && sink.write("end", 3);
    };
    response.set_content_provider(3, "text/plain", provide, [this](bool) { ++released_streams_; });
  }

  http::HttplibMiddleware<Policy> limit_;
  httplib::Server server_;
  int port_ = 0;
  std::atomic<bool> may_end_streams_ = false;
  std::atomic<int> released_streams_ = 0;
  std::thread thread_;
};

/// One thread serves all. It judges a request before its body, by `async_admit` or else by `admit`.
class BeastPolicyServer final : public PolicyServer {
  using Tcp = boost::asio::ip::tcp;
  using Limit = http::BeastMiddleware<Policy>;

 public:
  BeastPolicyServer(Policy& policy, const PolicyServerOptions& options, bool is_asynchronous)
      : limit_{policy, options_of<http::Beast<>>(options, to_toy)},
        is_asynchronous_{is_asynchronous} {
    accept();
    thread_ = std::thread{[this] { context_.run(); }};
  }

  ~BeastPolicyServer() override {
    context_.stop();
    thread_.join();
  }

  [[nodiscard]] int port() const override { return port_; }

  void end_streams() override {
    boost::asio::post(context_, [this] {
      for (const Exchange& exchange : std::exchange(streaming_, {})) {
        write(exchange);
      }
    });
  }

 private:
  struct Connection {
    Tcp::socket socket;
    boost::beast::flat_buffer buffer{};
  };

  struct ExchangeState {
    std::shared_ptr<Connection> connection;
    boost::beast::http::request_parser<boost::beast::http::string_body> parser;
    Limit::Response response;
    std::optional<Limit::Admission> admission;
  };
  using Exchange = std::shared_ptr<ExchangeState>;

  static Toy::Request to_toy(const http::BeastRequest<>& request) {
    Toy::Request toy{.body = request.message.body()};
    for (const auto& field : request.message) {
      toy.fields.emplace(field.name_string(), field.value());
    }
    return toy;
  }

  void accept() {
    acceptor_.async_accept([this](boost::beast::error_code error, Tcp::socket socket) {
      if (error) return;
      read(std::make_shared<Connection>(Connection{std::move(socket)}));
      accept();
    });
  }

  /// A test sends each request whole, so once its first byte is here, no read waits for long.
  void read(const std::shared_ptr<Connection>& connection) {
    connection->socket.async_wait(
        Tcp::socket::wait_read, [this, connection](boost::beast::error_code error) {
          const auto exchange = std::make_shared<ExchangeState>();
          exchange->connection = connection;
          boost::beast::http::read_header(connection->socket, connection->buffer, exchange->parser,
                                          error);
          if (error) return;
          const auto go_on = [this, exchange](Limit::Admission admission) {
            exchange->admission.emplace(std::move(admission));
            respond(exchange);
          };
          const Tcp::endpoint peer = connection->socket.remote_endpoint();
          if (!is_asynchronous_)
            return go_on(limit_.admit(exchange->parser, peer, exchange->response));
          limit_.async_admit(context_.get_executor(), exchange->parser, peer, exchange->response,
                             go_on);
        });
  }

  void respond(const Exchange& exchange) {
    boost::beast::http::read(exchange->connection->socket, exchange->connection->buffer,
                             exchange->parser);
    if (!*exchange->admission) return write(exchange);
    Limit::Response& response = exchange->response;
    try {
      const Toy::Response reply = answer(to_toy({exchange->parser.get(), {}}));
      response.result(static_cast<unsigned>(reply.status));
      response.body() = reply.body;
      exchange->admission->finish(response);
    } catch (const std::runtime_error&) {
      exchange->admission.reset();
      response.result(500);
    }
    response.prepare_payload();
    if (exchange->parser.get().target() != "/stream") return write(exchange);
    streaming_.push_back(exchange);
    count_stream();
  }

  void write(const Exchange& exchange) {
    boost::beast::http::write(exchange->connection->socket, exchange->response);
    exchange->admission.reset();
    read(exchange->connection);
  }

  Limit limit_;
  bool is_asynchronous_;
  boost::asio::io_context context_;
  Tcp::acceptor acceptor_{context_, {boost::asio::ip::address_v4::loopback(), 0}};
  int port_ = acceptor_.local_endpoint().port();
  std::vector<Exchange> streaming_;
  std::thread thread_;
};

}  // namespace sluice::testing
