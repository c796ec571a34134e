#pragma once

#include <string_view>

// Addresses as logs write them.
namespace sluice::pick {

/// Whether it is an IP address, with or without a port.
[[nodiscard]] bool is_address(std::string_view text);

/// "10.0.0.1:443" as "10.0.0.1" and "[::1]:443" as "::1". Other text stays as it is.
[[nodiscard]] std::string_view without_port(std::string_view address);

// Where a log has a forwarded list in place of an address, the last entry is the peer.
[[nodiscard]] std::string_view last_hop(std::string_view list);
[[nodiscard]] std::string_view earlier_hops(std::string_view list);

}  // namespace sluice::pick
