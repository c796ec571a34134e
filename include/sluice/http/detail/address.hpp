#pragma once

#if defined(_WIN32)
// It brings in <windows.h>, whose macros `min` and `max` would break the headers that follow.
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <ws2tcpip.h>
#if defined(_MSC_VER)
#pragma comment(lib, "ws2_32")
#endif
#else
#include <arpa/inet.h>
#include <sys/socket.h>
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::detail {

/// An IP address. IPv4 is held in its IPv6-mapped form, so both spellings are one address.
class Address {
 public:
  static constexpr int bits = 128;
  static constexpr int mapped_bits = 96;

  /// From the bytes in network order.
  static Address from_bytes(const std::array<std::uint8_t, 16>& bytes) noexcept {
    Address address;
    address.bytes_ = bytes;
    return address;
  }

  /// A bare address: no port, brackets or zone.
  static std::optional<Address> parse(std::string_view text) noexcept {
    std::array<char, INET6_ADDRSTRLEN> terminated{};
    if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) {
      return std::nullopt;
    }
    std::ranges::copy(text, terminated.begin());
    Address address;
    if (inet_pton(AF_INET, terminated.data(), &address.bytes_[mapped.size()]) == 1) {
      std::ranges::copy(mapped, address.bytes_.begin());
      return address;
    }
    if (inet_pton(AF_INET6, terminated.data(), address.bytes_.data()) == 1) return address;
    return std::nullopt;
  }

  /// As sockets and proxies write one: also `192.0.2.1:80`, `[2001:db8::1]:80` and `fe80::1%eth0`.
  static std::optional<Address> parse_endpoint(std::string_view text) noexcept {
    const std::size_t colon = text.rfind(':');
    if (colon != std::string_view::npos && colon > 0 &&
        (text[colon - 1] == ']' || text.find(':') == colon)) {
      const std::string_view port = text.substr(colon + 1);
      if (port.empty() || port.size() > 5 ||
          port.find_first_not_of("0123456789") != std::string_view::npos) {
        return std::nullopt;
      }
      text = text.substr(0, colon);
    }
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    if (text.find(':') != std::string_view::npos) text = text.substr(0, text.find('%'));
    return parse(text);
  }

  [[nodiscard]] bool is_ipv4() const noexcept {
    return std::equal(mapped.begin(), mapped.end(), bytes_.begin());
  }

  /// The IPv4 address inside one of 64:ff9b::/96, where NAT64 puts IPv4 clients (RFC 6052). Any
  /// other address is returned as it is.
  [[nodiscard]] Address without_nat64() const noexcept {
    Address result = *this;
    if (std::equal(nat64.begin(), nat64.end(), bytes_.begin())) {
      std::ranges::copy(mapped, result.bytes_.begin());
    }
    return result;
  }

  /// With all but the first `length` of the 128 bits cleared.
  [[nodiscard]] Address masked(int length) const noexcept {
    Address result = *this;
    for (std::uint8_t& byte : result.bytes_) {
      byte &= static_cast<std::uint8_t>(0xff00 >> std::clamp(length, 0, 8));
      length -= 8;
    }
    return result;
  }

  void append_to(std::string& text) const {
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    inet_ntop(is_ipv4() ? AF_INET : AF_INET6, &bytes_[is_ipv4() ? mapped.size() : 0], buffer.data(),
              INET6_ADDRSTRLEN);
    text.append(buffer.data());
  }

  friend bool operator==(const Address&, const Address&) noexcept = default;

 private:
  static constexpr std::array<std::uint8_t, 12> mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  static constexpr std::array<std::uint8_t, 12> nat64{0, 0x64, 0xff, 0x9b, 0, 0, 0, 0, 0, 0, 0, 0};

  std::array<std::uint8_t, 16> bytes_{};
};

}  // namespace sluice::detail
