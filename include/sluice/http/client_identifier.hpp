#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/http/detail/client_resolver.hpp>
#include <sluice/http/detail/peer.hpp>

namespace sluice::http {

/// Says whose request it is, as a key: `192.0.2.1`, or `2001:db8::/64`.
class ClientIdentifier {
 public:
  /// The three are as in `Options`. A proxy is an address, a CIDR range or `unix:`. Anything else
  /// is refused.
  explicit ClientIdentifier(const std::vector<std::string>& trusted_proxies = {},
                            int ipv6_prefix = 64, std::string_view client_field = "X-Forwarded-For")
      : resolver_{trusted_proxies, ipv6_prefix, client_field} {}

  /// `forwarded_for()` gives all the header lines of the client field in order, joined by commas,
  /// and no trailer. It is called only if the peer is a trusted proxy. A peer on a Unix socket
  /// starts with `unix:`, and gRPC's `ServerContext::peer()` is read as it is. A client with no IP
  /// address is `unknown`.
  template <std::invocable ForwardedFor>
  [[nodiscard]] std::string identify(std::string_view peer, ForwardedFor forwarded_for) const {
    std::string key;
    const auto lines = [&](const std::string&, auto visit) { visit(forwarded_for(), true); };
    resolver_.append_key(key, resolver_.resolve(detail::Peer{peer}, lines));
    return key;
  }

 private:
  detail::ClientResolver resolver_;
};

}  // namespace sluice::http
