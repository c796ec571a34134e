#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <sluice/base/refuse.hpp>
#include <sluice/http/detail/address.hpp>

namespace sluice::detail {

/// The addresses that share their first `length` of 128 bits with `start`.
struct Network {
  /// An address, or a CIDR range.
  static std::optional<Network> parse(std::string_view text) noexcept {
    const std::size_t slash = text.find('/');
    const std::optional<Address> address = Address::parse(text.substr(0, slash));
    if (!address) return std::nullopt;
    if (slash == std::string_view::npos) return Network{*address};

    const int implied = text.find(':') == std::string_view::npos ? Address::mapped_bits : 0;
    const char* last = text.data() + text.size();
    int given = 0;
    const auto [end, error] = std::from_chars(text.data() + slash + 1, last, given);
    if (error != std::errc{} || end != last || given < 0 || given > Address::bits - implied) {
      return std::nullopt;
    }
    return Network{address->masked(implied + given), implied + given};
  }

  /// As `parse`, but refuses bad text, and calls it by its `role` in the message.
  static Network require(std::string_view text, std::string role) {
    const std::optional<Network> network = parse(text);
    if (!network) {
      refuse(role.append(" \"").append(text).append(
          "\" is not an address, or a range such as 10.0.0.0/8"));
    }
    return *network;
  }

  /// An IPv6 range such as ::/0 does not take in IPv4.
  [[nodiscard]] bool contains(const Network& other) const noexcept {
    return start.is_ipv4() == other.start.is_ipv4() && length <= other.length &&
           other.start.masked(length) == start;
  }

  Address start;
  int length = Address::bits;
};

}  // namespace sluice::detail
