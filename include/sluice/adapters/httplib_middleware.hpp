#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <httplib.h>

#include <sluice/adapters/detail/guard_mark.hpp>
#include <sluice/adapters/httplib.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/http/middleware.hpp>

namespace sluice {
namespace detail {

inline bool has_body(const httplib::Request& request) {
  return request.has_header("Transfer-Encoding") ||
         request.get_header_value("Content-Length").find_first_not_of('0') != std::string::npos;
}

/// Ends the connection after a response whose `Content-Length` is set. A hook can do that only
/// through a content provider that fails, which this one does once it has written the body.
inline void hang_up_after(httplib::Response& response) {
  const std::string type = response.get_header_value("Content-Type");
  for (const char* name : {"Content-Type", "Connection", "Keep-Alive"}) {
    response.headers.erase(name);
  }
  response.set_header("Connection", "close");
  response.set_content_provider(
      type, [body = std::exchange(response.body, {})](std::size_t, httplib::DataSink& sink) {
        sink.write(body.data(), body.size());
        return false;
      });
}

}  // namespace detail

namespace http {

/// Wraps a route's handler, as in `server.Get("/", limit(handler))`, or guards a whole server. It
/// must outlive the server's threads.
template <Judge L>
class HttplibMiddleware {
 public:
  using Options = typename Middleware<Httplib, L>::Options;

  explicit HttplibMiddleware(L& limiter, Options options = {})
      : middleware_{limiter, std::move(options)} {}

  /// Only a compile error that says what to do.
  explicit HttplibMiddleware(detail::UnkeyedMistake mistake, Options options = {});

  template <std::invocable<const httplib::Request&, httplib::Response&> Handler>
  [[nodiscard]] httplib::Server::Handler operator()(Handler handler) const& {
    return [this, handler = std::move(handler)](const httplib::Request& request,
                                                httplib::Response& response) mutable {
      if (auto admission = middleware_.admit(request, response)) {
        handler(request, response);
        admission.finish(response);
      }
    };
  }

  /// For a handler that reads the body itself. The request is judged before its body is read, so
  /// no trailer is among its fields. A denied body is read and dropped, so that it is not taken for
  /// the next request.
  template <
      std::invocable<const httplib::Request&, httplib::Response&, const httplib::ContentReader&>
          Handler>
  [[nodiscard]] httplib::Server::HandlerWithContentReader operator()(Handler handler) const& {
    return [this, handler = std::move(handler)](const httplib::Request& request,
                                                httplib::Response& response,
                                                const httplib::ContentReader& read) mutable {
      if (auto admission = middleware_.admit(request, response, RequestStage::header_only)) {
        handler(request, response, read);
        admission.finish(response);
      } else {
        drop_body(request, read);
      }
    };
  }

  /// The wrapped handler would outlive a temporary.
  template <class Handler>
  void operator()(Handler handler) const&& = delete;

  /// Judges every request of a server before its body is read, those of files and unknown routes
  /// too. It takes the server's pre-routing and post-routing handlers, so set neither yourself. A
  /// hook cannot read a body, so the denial of a request that has one ends its connection.
  void guard(httplib::Server& server) const& {
    server.set_pre_routing_handler(
        [this, mark = std::make_shared<detail::GuardMark>(&server)](const httplib::Request& request,
                                                                    httplib::Response& response) {
          using Outcome = httplib::Server::HandlerResponse;
          under_way().reset();
          const Admission& admission =
              under_way().emplace(middleware_.admit(request, response, RequestStage::header_only));
          return admission ? Outcome::Unhandled : Outcome::Handled;
        });
    server.set_post_routing_handler(conclude);
  }

  void guard(httplib::Server& server) const&& = delete;

 private:
  using Admission = typename Middleware<Httplib, L>::Admission;

  /// The server runs both hooks of a request on one thread, with no other request between them.
  static std::optional<Admission>& under_way() noexcept {
    thread_local std::optional<Admission> admission;
    return admission;
  }

  static void conclude(const httplib::Request& request, httplib::Response& response) {
    if (!under_way()) return;  // a malformed request is answered without routing
    Admission admission = std::move(*under_way());
    under_way().reset();
    if (admission) {
      // The server catches no exception of this hook's.
      detail::try_quietly([&] { admission.finish(response); });
    } else if (detail::has_body(request)) {
      detail::hang_up_after(response);
    }
  }

  /// The server is kept from parsing the body as a form or decompressing it. Either can take any
  /// amount of memory, and a failure would replace the denial's status.
  static void drop_body(const httplib::Request& request, const httplib::ContentReader& read) {
    for (const char* name : {"Content-Type", "Content-Encoding"}) {
      if (request.has_header(name)) detail::writable(request).headers.erase(name);
    }
    read([](const char*, std::size_t) { return true; });
  }

  Middleware<Httplib, L> middleware_;
};

template <RequestLimiter L>
HttplibMiddleware(L&, Options<Httplib, typename L::Algorithm> = {}) -> HttplibMiddleware<L>;

template <detail::UnkeyedLimiter L>
HttplibMiddleware(L&, Options<Httplib, typename L::Algorithm> = {})
    -> HttplibMiddleware<detail::AsIfKeyed<L>>;

}  // namespace http
}  // namespace sluice
