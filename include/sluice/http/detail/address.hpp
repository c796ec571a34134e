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
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace sluice::detail {

/// An IP address. IPv4 is held in its IPv6-mapped form, so both spellings are one address.
class Address {
 public:
  static constexpr int bits = 128;
  static constexpr int mapped_bits = 96;

  Address() = default;

  /// From the bytes in network order.
  static Address from_bytes(const std::array<std::uint8_t, 16>& bytes) noexcept {
    Address address;
    for (std::size_t index = 0; index < 8; ++index) {
      address.high_ = address.high_ << 8 | bytes[index];
      address.low_ = address.low_ << 8 | bytes[8 + index];
    }
    return address;
  }

  /// Every request has an address, and the C library takes longer over one than a limiter does over
  /// the request. As there, a number with a leading zero is refused, since it might be octal.
  static std::optional<Address> parse_ipv4(std::string_view text) noexcept {
    std::uint64_t number = 0;
    unsigned byte = 0;
    int digits = 0;
    int dots = 0;
    for (const char letter : text) {
      if (letter >= '0' && letter <= '9' && (digits == 0 || byte != 0)) {
        byte = 10 * byte + static_cast<unsigned>(letter - '0');
        if (byte > 255) return std::nullopt;
        ++digits;
      } else if (letter == '.' && digits != 0 && dots < 3) {
        number = number << 8 | std::exchange(byte, 0U);
        digits = 0;
        ++dots;
      } else {
        return std::nullopt;
      }
    }
    if (dots != 3 || digits == 0) return std::nullopt;
    return Address{0, mapped | number << 8 | byte};
  }

  /// A bare address: no port, brackets or zone.
  static std::optional<Address> parse(std::string_view text) noexcept {
    if (const std::optional<Address> address = parse_ipv4(text)) return address;
    std::array<char, INET6_ADDRSTRLEN> terminated{};
    if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) {
      return std::nullopt;
    }
    std::ranges::copy(text, terminated.begin());
    std::array<std::uint8_t, 16> bytes{};
    if (inet_pton(AF_INET6, terminated.data(), bytes.data()) == 1) return from_bytes(bytes);
    return std::nullopt;
  }

  /// As sockets and proxies write one: also `192.0.2.1:80`, `[2001:db8::1]:80` and `fe80::1%eth0`.
  static std::optional<Address> parse_endpoint(std::string_view text) noexcept {
    if (const std::optional<Address> address = parse_ipv4(text)) return address;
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

  [[nodiscard]] bool is_ipv4() const noexcept { return high_ == 0 && low_ >> 32 == mapped >> 32; }

  /// Its upper and its lower 64 bits.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> as_number() const noexcept {
    return {high_, low_};
  }

  /// The IPv4 address inside one of 64:ff9b::/96, where NAT64 puts IPv4 clients (RFC 6052). Any
  /// other address is returned as it is.
  [[nodiscard]] Address without_nat64() const noexcept {
    return high_ == nat64 && low_ >> 32 == 0 ? Address{0, mapped | low_} : *this;
  }

  /// With all but the first `length` of the 128 bits cleared.
  [[nodiscard]] Address masked(int length) const noexcept {
    return {high_ & first_bits(length), low_ & first_bits(length - 64)};
  }

  void append_to(std::string& text) const {
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    if (is_ipv4()) {
      char* end = buffer.data();
      for (int shift = 24; shift >= 0; shift -= 8) {
        end = std::to_chars(end, end + 3, static_cast<unsigned>(low_ >> shift & 0xff)).ptr;
        *end++ = '.';
      }
      text.append(buffer.data(), static_cast<std::size_t>(end - buffer.data() - 1));
      return;
    }
    std::array<std::uint8_t, 16> bytes{};
    for (std::size_t index = 0; index < 8; ++index) {
      bytes[index] = static_cast<std::uint8_t>(high_ >> (56 - 8 * index));
      bytes[8 + index] = static_cast<std::uint8_t>(low_ >> (56 - 8 * index));
    }
    inet_ntop(AF_INET6, bytes.data(), buffer.data(), INET6_ADDRSTRLEN);
    text.append(buffer.data());
  }

  friend bool operator==(const Address&, const Address&) noexcept = default;

 private:
  static constexpr std::uint64_t mapped = 0xffff'0000'0000;
  static constexpr std::uint64_t nat64 = 0x0064'ff9b'0000'0000;

  Address(std::uint64_t high, std::uint64_t low) noexcept : high_{high}, low_{low} {}

  static std::uint64_t first_bits(int count) noexcept {
    return count <= 0 ? 0 : ~std::uint64_t{0} << std::max(64 - count, 0);
  }

  std::uint64_t high_ = 0;
  std::uint64_t low_ = 0;
};

}  // namespace sluice::detail
