#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace sluice::http {

/// How the middleware reads a request and writes a response of one framework.
///
/// - `peer` is the socket's other end as text, with or without its port.
/// - `forwarded_for` is all the lines of `X-Forwarded-For` in order, joined by commas.
/// - `set_field` replaces any field of that name.
/// - `set_denial` sets the status and the body.
template <class F>
concept Framework = requires(const typename F::Request& request, typename F::Response& response,
                             std::string_view name, const std::string& text, int status) {
  { F::peer(request) } -> std::convertible_to<std::string_view>;
  { F::forwarded_for(request) } -> std::convertible_to<std::string_view>;
  { F::status(response) } -> std::same_as<int>;
  F::set_field(response, name, text);
  F::set_denial(response, status, name, text);
};

}  // namespace sluice::http
