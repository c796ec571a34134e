#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <sluice/detail/base/refuse.hpp>
#include <sluice/http/detail/address.hpp>
#include <sluice/units.hpp>

namespace sluice::http {

/// Says whose request it is, as a key: `192.0.2.1`, or `2001:db8::/64`.
class ClientIdentifier {
  using Address = detail::Address;

 public:
  /// A proxy is an address or a CIDR range. Anything else is refused.
  explicit ClientIdentifier(const std::vector<std::string>& trusted_proxies = {},
                            int ipv6_prefix = 64)
      : ipv6_prefix_{ipv6_prefix} {
    detail::Range<Cost>{"ipv6_prefix", 1, Address::bits}.require(ipv6_prefix);
    for (const std::string& proxy : trusted_proxies) {
      trusted_.push_back(parse_network(proxy));
    }
  }

  /// `forwarded_for()` gives all the lines of `X-Forwarded-For` in order, joined by commas. It is
  /// called only if the peer is a trusted proxy. A peer with no IP address is `unknown`.
  template <std::invocable ForwardedFor>
  [[nodiscard]] std::string identify(std::string_view peer, ForwardedFor forwarded_for) const {
    std::optional<Address> client = Address::parse_endpoint(peer);
    if (!client) return "unknown";
    if (is_trusted(*client)) client = nearest_untrusted(*client, forwarded_for());
    if (client->is_ipv4()) return client->text();
    return client->masked(ipv6_prefix_).text().append("/").append(std::to_string(ipv6_prefix_));
  }

 private:
  static constexpr int most_entries = 64;

  struct Network {
    Address start;
    int length;
  };

  static Network parse_network(std::string_view text) {
    const std::size_t slash = text.find('/');
    const std::optional<Address> address = Address::parse(text.substr(0, slash));
    const int implied = text.find(':') == std::string_view::npos ? Address::mapped_bits : 0;
    int length = Address::bits - implied;
    bool is_valid = address.has_value();
    if (slash != std::string_view::npos) {
      const char* last = text.data() + text.size();
      const auto [end, error] = std::from_chars(text.data() + slash + 1, last, length);
      is_valid = is_valid && error == std::errc{} && end == last && length >= 0 &&
                 length <= Address::bits - implied;
    }
    if (!is_valid) {
      detail::refuse(std::string{"the trusted proxy \""}.append(text).append(
          "\" is not an address, or a range such as 10.0.0.0/8"));
    }
    return {address->masked(implied + length), implied + length};
  }

  /// An IPv6 range such as ::/0 does not take in IPv4.
  [[nodiscard]] bool is_trusted(const Address& address) const noexcept {
    return std::ranges::any_of(trusted_, [&](const Network& network) {
      return network.start.is_ipv4() == address.is_ipv4() &&
             address.masked(network.length) == network.start;
    });
  }

  /// Reads from the right, where each entry was written by a proxy that is already trusted. What
  /// the client wrote, however long, is never reached. An entry that is no address ends the search
  /// at the proxy that wrote it.
  [[nodiscard]] Address nearest_untrusted(Address hop, std::string_view entries) const noexcept {
    for (int count = 0; count < most_entries && !entries.empty() && is_trusted(hop); ++count) {
      const std::size_t comma = entries.rfind(',');
      std::string_view entry = entries.substr(comma + 1);
      entries = entries.substr(0, comma == std::string_view::npos ? 0 : comma);
      entry.remove_prefix(std::min(entry.find_first_not_of(" \t"), entry.size()));
      const std::optional<Address> next =
          Address::parse_endpoint(entry.substr(0, entry.find_last_not_of(" \t") + 1));
      if (!next) break;
      hop = *next;
    }
    return hop;
  }

  std::vector<Network> trusted_;
  int ipv6_prefix_;
};

}  // namespace sluice::http
