#pragma once

// The HTTP middleware for Boost.Beast. CMake target: sluice::beast.

#include <concepts>
#include <string>
#include <string_view>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>

#include <sluice/http.hpp>

namespace sluice::http {

/// What the options' functions are given, since Beast's own request does not know its peer.
template <class Body = boost::beast::http::string_body>
struct BeastRequest {
  const boost::beast::http::request<Body>& message;
  boost::asio::ip::tcp::endpoint peer;
};

/// Beast as a `Framework`. A denial's body is a string; a handler's response may have any.
template <class Body = boost::beast::http::string_body>
struct Beast {
  using Request = BeastRequest<Body>;
  using Response = boost::beast::http::response<boost::beast::http::string_body>;

  static std::string peer(const Request& request) { return request.peer.address().to_string(); }

  static std::string forwarded_for(const Request& request) {
    const auto [first, last] = request.message.equal_range("X-Forwarded-For");
    std::string joined;
    for (auto line = first; line != last; ++line) {
      joined.append(line == first ? "" : ",").append(line->value().data(), line->value().size());
    }
    return joined;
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
    set_field(response, "Content-Type", std::string{content_type});
    response.body() = body;
  }
};

/// Guards the handlers of a Beast server whose requests have this `Body`.
template <RequestLimiter L, class Body = boost::beast::http::string_body>
class BeastMiddleware {
 public:
  using Options = http::Options<Beast<Body>, typename L::Algorithm>;
  using Admission = typename Middleware<Beast<Body>, L>::Admission;
  using Response = typename Beast<Body>::Response;

  explicit BeastMiddleware(L& limiter, Options options = {})
      : middleware_{limiter, std::move(options)} {}

  /// Writes a denial to `response`, or calls `handler()` to fill it and prepare its payload.
  template <std::invocable Handler>
  void handle(const boost::beast::http::request<Body>& request,
              const boost::asio::ip::tcp::endpoint& peer, Response& response,
              Handler&& handler) const {
    if (Admission admission = admit(request, peer, response)) {
      std::forward<Handler>(handler)();
      admission.finish(response);
    }
  }

  /// The first half of `handle`, for a handler that is asynchronous: keep the admission, and call
  /// its `finish` on a response with any body before writing. `response` gets the request's version
  /// and keep-alive, and if the admission is false it is a denial, ready to write.
  Admission admit(const boost::beast::http::request<Body>& request,
                  const boost::asio::ip::tcp::endpoint& peer, Response& response) const {
    response.version(request.version());
    response.keep_alive(request.keep_alive());
    Admission admission = middleware_.admit({request, peer}, response);
    if (!admission) {
      response.prepare_payload();  // only now, since `on_denial` may have changed the body
      if (request.method() == boost::beast::http::verb::head) response.body().clear();
    }
    return admission;
  }

 private:
  Middleware<Beast<Body>, L> middleware_;
};

template <RequestLimiter L>
BeastMiddleware(L&, Options<Beast<>, typename L::Algorithm> = {}) -> BeastMiddleware<L>;

}  // namespace sluice::http
