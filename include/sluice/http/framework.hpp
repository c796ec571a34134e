#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace sluice::http {

/// A response that framework `F` can finish. It may have several, as Beast has one for each body.
template <class R, class F>
concept ResponseOf = requires(R& response, std::string_view name, const std::string& value) {
  { F::status(response) } -> std::same_as<int>;
  F::set_field(response, name, value);
};

/// How the middleware reads a request and writes a response of one framework.
///
/// - `peer` is the socket's other end as text, with or without its port, or `unix:` for a Unix
///   socket.
/// - `forwarded_for` is all the lines of `X-Forwarded-For` in order, joined by commas. It must
///   not include a trailer.
/// - `set_field` replaces any field of that name.
/// - `set_denial` sets the status and the body.
///
/// These are optional:
/// - `request_field(request, name)` is as `forwarded_for`, for any field. `client_field` needs it.
/// - `response_field(response, name)` is a field's value, or empty. With it, `Admission::finish`
///   sees what a nested middleware has written.
/// - `prepare_denial(request)` is called before each `set_denial`.
template <class F>
concept Framework = ResponseOf<typename F::Response, F> &&
    requires(const typename F::Request& request, typename F::Response& response, int status,
             std::string_view content_type, const std::string& body) {
  { F::peer(request) } -> std::convertible_to<std::string_view>;
  { F::forwarded_for(request) } -> std::convertible_to<std::string_view>;
  F::set_denial(response, status, content_type, body);
};

}  // namespace sluice::http
