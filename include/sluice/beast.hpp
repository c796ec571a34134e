#pragma once

// The HTTP middleware for Boost.Beast. CMake target: sluice::beast.

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <sluice/detail/waiting/asio/callback_operation.hpp>
#include <sluice/http.hpp>
#include <sluice/http/detail/header_section.hpp>

namespace sluice::detail {

#ifdef BOOST_ASIO_HAS_LOCAL_SOCKETS
template <class E>
concept UnixEndpoint = std::same_as<E, boost::asio::local::stream_protocol::endpoint>;
#else
template <class E>
concept UnixEndpoint = false;
#endif

template <class E>
concept StreamEndpoint = UnixEndpoint<E> || std::convertible_to<E, boost::asio::ip::tcp::endpoint>;

/// The `HeaderSection` of a request of Beast.
struct BeastHeader {
  [[nodiscard]] Peer peer() const {
    namespace ip = boost::asio::ip;
    if (is_unix_socket) return {.is_unix_socket = true};
    const ip::address address = endpoint.address();
    const ip::address_v6 ipv6 =
        address.is_v6() ? address.to_v6() : ip::make_address_v6(ip::v4_mapped, address.to_v4());
    return {.address = Address::from_bytes(ipv6.to_bytes())};
  }

  /// Before Boost 1.90, Beast adds a chunked body's trailers to the header fields. A message does
  /// not say how it was parsed, so later versions are given the same care.
  [[nodiscard]] bool is_last_line_known() const {
    return is_body_unread || fields.count(boost::beast::http::field::transfer_encoding) == 0;
  }

  template <class Visit>
  void for_each_line(const std::string& name, Visit visit) const {
    for (auto [line, last] = fields.equal_range(name); line != last; ++line) {
      visit(std::string_view{line->value().data(), line->value().size()});
    }
  }

  const boost::beast::http::fields& fields;
  boost::asio::ip::tcp::endpoint endpoint{};
  bool is_unix_socket = false;
  bool is_body_unread = false;
};

}  // namespace sluice::detail

namespace sluice::http {

/// What the options' functions are given, since Beast's own request does not know its peer.
template <class Body = boost::beast::http::string_body>
struct BeastRequest {
  const boost::beast::http::request<Body>& message;
  boost::asio::ip::tcp::endpoint peer;  ///< 0.0.0.0:0 on a Unix socket.
};

/// Beast as a `Framework`. A denial's body is a string; a handler's response may have any.
template <class Body = boost::beast::http::string_body>
struct Beast {
  using Request = BeastRequest<Body>;
  using Response = boost::beast::http::response<boost::beast::http::string_body>;

  static std::string peer(const Request& request) { return request.peer.address().to_string(); }

  /// The field's lines joined by commas. It is empty if a chunked request has several, since a
  /// proxy's line then cannot be told from a client's trailer.
  static std::string request_field(const Request& request, std::string_view name) {
    return detail::joined_lines(detail::BeastHeader{request.message}, std::string{name});
  }

  static std::string forwarded_for(const Request& request) {
    return request_field(request, "X-Forwarded-For");
  }

  static std::string_view response_field(const boost::beast::http::response_header<>& response,
                                         std::string_view name) {
    const auto value = response[boost::beast::string_view{name.data(), name.size()}];
    return {value.data(), value.size()};
  }

  static int status(const boost::beast::http::response_header<>& response) {
    return static_cast<int>(response.result_int());
  }

  static void set_field(boost::beast::http::response_header<>& response, std::string_view name,
                        const std::string& value) {
    response.set(boost::beast::string_view{name.data(), name.size()}, value);
  }

  static void set_denial(Response& response, int status, std::string_view content_type,
                         const std::string& body) {
    response.result(static_cast<unsigned>(status));
    response.set(boost::beast::http::field::content_type,
                 boost::beast::string_view{content_type.data(), content_type.size()});
    response.body() = body;
  }
};

/// Guards the handlers of a Beast server whose requests have this `Body`. A `peer` is the
/// remote endpoint of a TCP socket or of a Unix socket.
template <detail::LimiterOrPolicy L, class Body = boost::beast::http::string_body>
class BeastMiddleware {
 public:
  using Options = typename Middleware<Beast<Body>, L>::Options;
  using Admission = typename Middleware<Beast<Body>, L>::Admission;
  using Response = typename Beast<Body>::Response;

  explicit BeastMiddleware(L& limiter, Options options = {})
      : middleware_{limiter, std::move(options)} {}

  /// Only a compile error that says what to do.
  explicit BeastMiddleware(detail::UnkeyedMistake mistake, Options options = {});

  /// Writes a denial to `response`, or calls `handler()` to fill it and prepare its payload.
  template <std::invocable Handler,
            detail::StreamEndpoint Endpoint = boost::asio::ip::tcp::endpoint>
  void handle(const boost::beast::http::request<Body>& request, const Endpoint& peer,
              Response& response, Handler&& handler) const {
    if (Admission admission = admit(request, peer, response)) {
      std::forward<Handler>(handler)();
      admission.finish(response);
    }
  }

  /// The first half of `handle`, for a handler that is asynchronous: keep the admission, and call
  /// its `finish` on a response with any body before writing. `response` gets the request's version
  /// and keep-alive, and if the admission is false it is a denial, ready to write.
  template <detail::StreamEndpoint Endpoint = boost::asio::ip::tcp::endpoint>
  Admission admit(const boost::beast::http::request<Body>& request, const Endpoint& peer,
                  Response& response) const {
    return judge(request, peer, response, false);
  }

  /// The same between `read_header` and reading the body, when no trailer is among the fields yet.
  /// After a denial, read the body or close the connection.
  template <detail::StreamEndpoint Endpoint = boost::asio::ip::tcp::endpoint>
  Admission admit(const boost::beast::http::request_parser<Body>& parser, const Endpoint& peer,
                  Response& response) const {
    return judge(parser.get(), peer, response, !parser.is_done());
  }

  /// `admit` as an Asio operation, which completes with the `Admission`. Neither it nor that
  /// admission's refund blocks the thread on Redis. The request and the response must live until
  /// it completes. It ignores cancellation, since the store's timeout bounds it.
  template <detail::StreamEndpoint Endpoint = boost::asio::ip::tcp::endpoint,
            boost::asio::completion_token_for<void(Admission)> Token>
  auto async_admit(const boost::asio::any_io_executor& executor,
                   const boost::beast::http::request<Body>& request, const Endpoint& peer,
                   Response& response, Token&& token) const {
    return detail::initiate_call<Token>(executor, call_for(request, peer, response, false), token);
  }

  template <detail::StreamEndpoint Endpoint = boost::asio::ip::tcp::endpoint,
            boost::asio::completion_token_for<void(Admission)> Token>
  auto async_admit(const boost::asio::any_io_executor& executor,
                   const boost::beast::http::request_parser<Body>& parser, const Endpoint& peer,
                   Response& response, Token&& token) const {
    return detail::initiate_call<Token>(
        executor, call_for(parser.get(), peer, response, !parser.is_done()), token);
  }

 private:
  using Message = boost::beast::http::request<Body>;
  using PendingAdmission = typename Middleware<Beast<Body>, L>::PendingAdmission;

  /// The `Call` of a `CallbackOperation`.
  struct AdmitCall {
    using Reply = typename PendingAdmission::Reply;

    template <class Done>
    void send(const Done& done) const {
      pending.send(done);
    }

    static void on_cancellation(std::optional<Reply>& /*reply*/) noexcept {}

    Admission finish(Reply reply) {
      return respond(request.message, response,
                     [&] { return pending.finish(request, response, std::move(reply)); });
    }

    PendingAdmission pending;
    BeastRequest<Body> request;
    Response& response;
  };

  template <class Endpoint>
  static detail::BeastHeader header_of(const Message& request, const Endpoint& peer,
                                       bool is_body_unread) {
    detail::BeastHeader header{.fields = request, .is_body_unread = is_body_unread};
    if constexpr (detail::UnixEndpoint<Endpoint>) {
      header.is_unix_socket = true;
    } else {
      header.endpoint = peer;
    }
    return header;
  }

  template <class Endpoint>
  Admission judge(const Message& request, const Endpoint& peer, Response& response,
                  bool is_body_unread) const {
    const detail::BeastHeader header = header_of(request, peer, is_body_unread);
    return respond(request, response, [&] {
      return middleware_.admit({request, header.endpoint}, response, header);
    });
  }

  template <class Endpoint>
  AdmitCall call_for(const Message& message, const Endpoint& peer, Response& response,
                     bool is_body_unread) const {
    const detail::BeastHeader header = header_of(message, peer, is_body_unread);
    const BeastRequest<Body> request{message, header.endpoint};
    return {{middleware_, request, header}, request, response};
  }

  /// Readies `response` before and after `decide()`, which may write a denial to it.
  template <class Decide>
  static Admission respond(const Message& request, Response& response, Decide decide) {
    response.version(request.version());
    response.keep_alive(request.keep_alive());
    // A response that is used again still has the last request's quota, which `finish` would take
    // for that of a nested middleware.
    response.erase("RateLimit");
    response.erase("X-RateLimit-Remaining");
    Admission admission = decide();
    if (!admission) {
      response.prepare_payload();  // only now, since `on_denial` may have changed the body
      if (request.method() == boost::beast::http::verb::head) response.body().clear();
    }
    return admission;
  }

  Middleware<Beast<Body>, L> middleware_;
};

template <RequestLimiter L>
BeastMiddleware(L&, Options<Beast<>, typename L::Algorithm> = {}) -> BeastMiddleware<L>;

template <detail::UnkeyedLimiter L>
BeastMiddleware(L&, Options<Beast<>, typename L::Algorithm> = {})
    -> BeastMiddleware<detail::AsIfKeyed<L>>;

}  // namespace sluice::http
