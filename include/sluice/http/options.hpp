#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/http/framework.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>

namespace sluice::http {

/// Which fields tell a client about its limit. All but `none` include `Retry-After`.
enum class Fields : std::uint8_t {
  all,
  x_ratelimit,  ///< `X-RateLimit-Limit`, `-Remaining` and `-Reset`.
  ietf,         ///< `RateLimit` and `RateLimit-Policy`.
  retry_after,
  none,
};

// The functions default to `nullptr`: with `{}`, GCC 12 can fail to emit their constructor.
/// The functions are called on the server's threads, so at the same time.
template <Framework F, LimitAlgorithm A>
struct Options {
  using Request = typename F::Request;
  using Response = typename F::Response;

  /// Addresses, CIDR ranges, or `unix:` for any peer on a Unix socket. `client_field` counts only
  /// behind these.
  std::vector<std::string> trusted_proxies{};
  /// The IPv6 addresses that share this many bits are one client.
  int ipv6_prefix = 64;

  /// True lets a request pass, uncounted and with no fields. It gets the client's whole address, or
  /// `unknown`.
  std::function<bool(const Request&, std::string_view address)> skip = nullptr;
  /// By default the client's address, which it is given.
  std::function<std::string(const Request&, std::string_view address)> key = nullptr;
  /// This request's rule. With none it has no limit, and passes as if skipped. A key has a
  /// count for each window, so its usage carries over only between rules with the same one.
  std::function<std::optional<A>(const Request&)> rule = nullptr;
  /// By default 1.
  std::function<CostOf<A>(const Request&)> cost = nullptr;

  /// Gives the cost back if the status is 400 or more, or the handler throws.
  bool refund_failed = false;
  /// Gives the cost back if the status is below 400.
  bool refund_successful = false;

  Fields fields = Fields::all;
  /// One for each limit, in printable ASCII. By default `default`, or `limit-1`, `limit-2`, ...
  std::vector<std::string> policy_names{};
  /// A denial's body is `application/problem+json`, not plain text.
  bool problem_json = false;
  /// Changes a denial, which has its status, fields and body already.
  std::function<void(const Request&, Response&, const Decision&)> on_denial = nullptr;

  /// Denies nothing and sends no fields. `on_decision` still sees what would have been denied.
  bool shadow = false;
  /// Sees every decision, for logs and metrics.
  std::function<void(const Request&, std::string_view key, const Decision&)> on_decision = nullptr;

  /// The field in which trusted proxies name the client. `Forwarded` is read by RFC 7239, and any
  /// other as a list of addresses.
  std::string client_field = "X-Forwarded-For";
};

}  // namespace sluice::http
