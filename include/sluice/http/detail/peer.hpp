#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include <sluice/http/detail/address.hpp>

namespace sluice::detail {

/// The other end of a request's socket. It may be unknown: neither an address nor a Unix socket.
struct Peer {
  static constexpr std::string_view unix_socket = "unix:";

  explicit Peer(const Address& known) noexcept : address{known} {}

  /// As a socket names its peer, or as gRPC does.
  explicit Peer(std::string_view text) noexcept
      : address{text.starts_with("ipv4:") || text.starts_with("ipv6:")
                    ? parse_uri_endpoint(text.substr(text.find(':') + 1))
                    : Address::parse_endpoint(text)},
        is_unix_socket{text.starts_with(unix_socket) || text.starts_with("unix-abstract:")} {}

  std::optional<Address> address;
  bool is_unix_socket = false;

 private:
  /// gRPC's peer is a URI, so its brackets may be percent-encoded: `%5B::1%5D:40064`.
  static std::optional<Address> parse_uri_endpoint(std::string_view text) noexcept {
    constexpr std::string_view opening = "%5B";
    if (!text.starts_with(opening)) return Address::parse_endpoint(text);
    text.remove_prefix(opening.size());
    const std::size_t closing = text.rfind("%5D");
    if (closing == std::string_view::npos) return std::nullopt;
    return Address::parse_endpoint(text.substr(0, closing));
  }
};

}  // namespace sluice::detail
