#pragma once

// Lets `BeastMiddleware` take a `Policy`. CMake target: sluice::beast.

#include <string>
#include <string_view>

#include <sluice/beast.hpp>
#include <sluice/policy.hpp>
#include <sluice/policy/detail/http_attributes.hpp>
#include <sluice/policy/middleware.hpp>

namespace sluice::detail {

template <class Body>
struct PolicyAdapter<http::Beast<Body>> {
  using Header = BeastHeader;

  static std::string_view method(const http::BeastRequest<Body>& request) {
    const auto method = request.message.method_string();
    return {method.data(), method.size()};
  }

  static std::string_view target(const http::BeastRequest<Body>& request,
                                 std::string& /*scratch*/) {
    const auto target = request.message.target();
    return {target.data(), target.size()};
  }

  /// The program writes the response, so it is the one to keep the admission.
  static void keep_until_sent(boost::beast::http::response_header<>& /*response*/,
                              Admission& /*admission*/) noexcept {}
};

}  // namespace sluice::detail
