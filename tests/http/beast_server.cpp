// The client is here too, so that Beast is compiled once.

#include <sluice/beast.hpp>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

#include "http/server.hpp"

namespace sluice::testing {
namespace {

namespace wire = boost::beast::http;
using Tcp = boost::asio::ip::tcp;
using Unix = boost::asio::local::stream_protocol;
using Either = boost::asio::generic::stream_protocol;
using WireRequest = wire::request<wire::string_body>;
using WireResponse = wire::response<wire::string_body>;

template <class Protocol>
typename Protocol::endpoint endpoint_of(const Either::endpoint& generic) {
  typename Protocol::endpoint endpoint;
  std::memcpy(endpoint.data(), generic.data(), generic.size());
  endpoint.resize(generic.size());
  return endpoint;
}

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
  explicit BeastConnection(const Either::endpoint& server) : socket_{context_} {
    socket_.connect(server);
  }

  BeastConnection(int port, const std::string& from)
      : socket_{context_, Either::endpoint{Tcp::endpoint{boost::asio::ip::make_address(from), 0}}} {
    socket_.connect(
        Tcp::endpoint{boost::asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(port)});
    socket_.set_option(Tcp::no_delay{true});
  }

  Toy::Response send(const Toy::Request& request) override {
    WireRequest message{wire::string_to_verb(request.method), request.path, request.version,
                        request.body};
    for (const auto& [name, value] : request.fields) {
      message.insert(name, value);
    }
    if (!message.chunked()) message.prepare_payload();
    std::string bytes = (std::ostringstream{} << message).str();
    for (const auto& [name, value] : request.trailers) {
      bytes.insert(bytes.size() - 2, name + ": " + value + "\r\n");  // before the last, empty line
    }
    boost::asio::write(socket_, boost::asio::buffer(bytes));

    wire::response_parser<wire::string_body> parser;
    parser.skip(request.method == "HEAD");
    wire::read(socket_, buffer_, parser);
    const WireResponse& reply = parser.get();
    return {static_cast<int>(reply.result_int()), lines_of(reply), reply.body()};
  }

 private:
  boost::asio::io_context context_;
  Either::socket socket_;
  boost::beast::flat_buffer buffer_;
};

template <class A>
class BeastServer final : public HttpServer {
 public:
  BeastServer(ErasedLimiter<A>& limiter, const http::Options<Toy, A>& options,
              const std::string& socket_path)
      : limit_{limiter, options_for<http::Beast<>>(options, from_beast)},
        acceptor_{context_, socket_path.empty() ? Either::endpoint{Tcp::endpoint{
                                                      boost::asio::ip::address_v4::loopback(), 0}}
                                                : Either::endpoint{Unix::endpoint{socket_path}}} {}

  ~BeastServer() override {
    is_stopping_ = true;
    const BeastConnection wakes_the_acceptor{address_};
    accepting_.join();
  }

  [[nodiscard]] int port() const override { return endpoint_of<Tcp>(address_).port(); }

 private:
  void accept() {
    std::vector<std::thread> sessions;
    for (Either::socket next = acceptor_.accept(); !is_stopping_; next = acceptor_.accept()) {
      sessions.emplace_back([this, socket = std::move(next)]() mutable { converse(socket); });
    }
    for (std::thread& session : sessions) {
      session.join();
    }
  }

  void converse(Either::socket& socket) {
    boost::beast::flat_buffer buffer;
    boost::beast::error_code error;
    while (!error) {
      wire::request_parser<wire::string_body> parser;
      wire::read_header(socket, buffer, parser, error);
      if (error) return;
      WireResponse response;
      const Either::endpoint peer = socket.remote_endpoint();
      if (parser.get().target() == "/early") {
        auto admission = limit_.admit(parser, endpoint_of<Tcp>(peer), response);
        wire::read(socket, buffer, parser, error);
        if (admission) {
          response.prepare_payload();
          admission.finish(response);
        }
      } else {
        wire::read(socket, buffer, parser, error);
        if (error) return;
        if (peer.protocol().family() == AF_UNIX) {
          respond(parser.get(), endpoint_of<Unix>(peer), response);
        } else {
          respond(parser.get(), endpoint_of<Tcp>(peer), response);
        }
      }
      wire::write(socket, response, error);
      if (response.need_eof()) return;
    }
  }

  template <class Endpoint>
  void respond(const WireRequest& request, const Endpoint& peer, WireResponse& response) {
    const auto fill = [&] {
      const Toy::Response reply = answer(from_beast({request, {}}));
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

  http::BeastMiddleware<ErasedLimiter<A>> limit_;
  boost::asio::io_context context_;
  boost::asio::basic_socket_acceptor<Either> acceptor_;
  Either::endpoint address_ = acceptor_.local_endpoint();
  std::atomic<bool> is_stopping_ = false;
  std::thread accepting_{[this] { accept(); }};
};

}  // namespace

template <class A>
std::unique_ptr<HttpServer> serve_with_beast(ErasedLimiter<A>& limiter,
                                             const http::Options<Toy, A>& options,
                                             const std::string& socket_path) {
  return std::make_unique<BeastServer<A>>(limiter, options, socket_path);
}

template std::unique_ptr<HttpServer> serve_with_beast(ErasedLimiter<AnyAlgorithm>&,
                                                      const http::Options<Toy, AnyAlgorithm>&,
                                                      const std::string&);
template std::unique_ptr<HttpServer> serve_with_beast(ErasedLimiter<TwoLimits>&,
                                                      const http::Options<Toy, TwoLimits>&,
                                                      const std::string&);

std::unique_ptr<HttpConnection> connect_to(int port, const std::string& from) {
  return std::make_unique<BeastConnection>(port, from);
}

std::unique_ptr<HttpConnection> connect_to_socket(const std::string& path) {
  return std::make_unique<BeastConnection>(Unix::endpoint{path});
}

}  // namespace sluice::testing
