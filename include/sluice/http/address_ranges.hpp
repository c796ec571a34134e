#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/http/detail/address.hpp>
#include <sluice/http/detail/network.hpp>
#include <sluice/http/detail/network_set.hpp>
#include <sluice/http/detail/peer.hpp>

namespace sluice::http {

/// A set of IP addresses, such as those that `skip` exempts. Any thread may ask it.
class AddressRanges {
 public:
  /// Each is an address or a CIDR range. Anything else is refused.
  explicit AddressRanges(const std::vector<std::string>& ranges = {}) : networks_{ranges} {}

  AddressRanges(std::initializer_list<std::string_view> ranges)
      : AddressRanges(std::vector<std::string>(ranges.begin(), ranges.end())) {}

  /// The address may have a port, or be a gRPC peer. A prefix, such as the key `2001:db8::/64`, is
  /// contained if one range holds all of it. Text that is neither is not contained.
  [[nodiscard]] bool contains(std::string_view address) const noexcept {
    const std::optional<detail::Address> endpoint = detail::Peer{address}.address;
    const std::optional<detail::Network> asked =
        endpoint ? detail::Network{*endpoint} : detail::Network::parse(address);
    return asked && networks_.contains(*asked);
  }

 private:
  detail::NetworkSet networks_;
};

}  // namespace sluice::http
