// The client is here too, so that Beast is compiled once.

#include <sluice/beast.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

#include "http/server.hpp"

namespace sluice::testing {
namespace {

namespace wire = boost::beast::http;
using Tcp = boost::asio::ip::tcp;
using WireRequest = wire::request<wire::string_body>;
using WireResponse = wire::response<wire::string_body>;

FieldLines lines_of(const wire::fields& fields) {
  FieldLines lines;
  for (const auto& field : fields) {
    lines.emplace(field.name_string(), field.value());
  }
  return lines;
}

Toy::Request from_beast(const http::BeastRequest<>& request) {
  const WireRequest& message = request.message;
  return {message.method_string(), message.target(), lines_of(message), message.body()};
}

class BeastConnection final : public HttpConnection {
 public:
  BeastConnection(int port, const std::string& from)
      : socket_{context_, Tcp::endpoint{boost::asio::ip::make_address(from), 0}} {
    socket_.connect({boost::asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(port)});
    socket_.set_option(Tcp::no_delay{true});
  }

  Toy::Response send(const Toy::Request& request) override {
    WireRequest message{wire::string_to_verb(request.method), request.path, request.version,
                        request.body};
    for (const auto& [name, value] : request.fields) {
      message.insert(name, value);
    }
    if (!message.chunked()) message.prepare_payload();
    wire::write(socket_, message);

    wire::response_parser<wire::string_body> parser;
    parser.skip(request.method == "HEAD");
    wire::read(socket_, buffer_, parser);
    const WireResponse& reply = parser.get();
    return {static_cast<int>(reply.result_int()), lines_of(reply), reply.body()};
  }

 private:
  boost::asio::io_context context_;
  Tcp::socket socket_;
  boost::beast::flat_buffer buffer_;
};

template <class A>
class BeastServer final : public HttpServer {
 public:
  BeastServer(AnyLimiter<A>& limiter, const http::Options<Toy, A>& options)
      : limit_{limiter, options_for<http::Beast<>>(options, from_beast)} {}

  ~BeastServer() override {
    is_stopping_ = true;
    const BeastConnection wakes_the_acceptor{port_, "127.0.0.1"};
    accepting_.join();
  }

  [[nodiscard]] int port() const override { return port_; }

 private:
  void accept() {
    std::vector<std::thread> sessions;
    for (Tcp::socket next = acceptor_.accept(); !is_stopping_; next = acceptor_.accept()) {
      sessions.emplace_back([this, socket = std::move(next)]() mutable { converse(socket); });
    }
    for (std::thread& session : sessions) {
      session.join();
    }
  }

  void converse(Tcp::socket& socket) {
    boost::beast::flat_buffer buffer;
    boost::beast::error_code error;
    while (!error) {
      WireRequest request;
      wire::read(socket, buffer, request, error);
      if (error) return;
      WireResponse response;
      respond(request, socket.remote_endpoint(), response);
      wire::write(socket, response, error);
      if (response.need_eof()) return;
    }
  }

  void respond(const WireRequest& request, const Tcp::endpoint& peer, WireResponse& response) {
    const auto fill = [&] {
      const Toy::Response reply = answer(from_beast({request, peer}));
      response.result(static_cast<unsigned>(reply.status));
      response.body() = reply.body;
      response.prepare_payload();
    };
    const auto or_fail = [&](const auto& step) {
      try {
        step();
      } catch (const std::runtime_error&) {
        response.result(500);
        response.prepare_payload();
      }
    };
    if (request.target() == "/") {
      or_fail([&] { limit_.handle(request, peer, response, fill); });
    } else if (auto admission = limit_.admit(request, peer, response)) {
      std::thread{[&, kept = std::move(admission)]() mutable {
        or_fail([&] {
          fill();
          kept.finish(response.base());  // the header is all that it needs, whatever the body
        });
      }}.join();
    }
  }

  http::BeastMiddleware<AnyLimiter<A>> limit_;
  boost::asio::io_context context_;
  Tcp::acceptor acceptor_{context_, Tcp::endpoint{boost::asio::ip::address_v4::loopback(), 0}};
  int port_ = acceptor_.local_endpoint().port();
  std::atomic<bool> is_stopping_ = false;
  std::thread accepting_{[this] { accept(); }};
};

}  // namespace

template <class A>
std::unique_ptr<HttpServer> serve_with_beast(AnyLimiter<A>& limiter,
                                             const http::Options<Toy, A>& options) {
  return std::make_unique<BeastServer<A>>(limiter, options);
}

template std::unique_ptr<HttpServer> serve_with_beast(AnyLimiter<AnyAlgorithm>&,
                                                      const http::Options<Toy, AnyAlgorithm>&);
template std::unique_ptr<HttpServer> serve_with_beast(AnyLimiter<TwoLimits>&,
                                                      const http::Options<Toy, TwoLimits>&);

std::unique_ptr<HttpConnection> connect_to(const HttpServer& server, const std::string& from) {
  return std::make_unique<BeastConnection>(server.port(), from);
}

}  // namespace sluice::testing
