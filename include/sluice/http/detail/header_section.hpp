#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/http/detail/address.hpp>
#include <sluice/http/framework.hpp>

namespace sluice::detail {

/// The other end of a request's socket. It may be unknown: neither an address nor a Unix socket.
struct Peer {
  static constexpr std::string_view unix_socket = "unix:";

  /// As a socket names its peer, or as gRPC does.
  static Peer parse(std::string_view text) noexcept {
    if (text.starts_with("ipv4:") || text.starts_with("ipv6:")) {
      return {parse_uri_endpoint(text.substr(text.find(':') + 1))};
    }
    return {Address::parse_endpoint(text),
            text.starts_with(unix_socket) || text.starts_with("unix-abstract:")};
  }

  std::optional<Address> address{};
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

/// A view of what says whose request it is: the peer, and the lines of the header fields.
///
/// `is_last_line_known` promises that `for_each_line` visits a field's lines in their order, and
/// visits no trailer. Only then is the last line sure to be the one that the peer wrote.
template <class H>
concept HeaderSection = requires(const H& header, const std::string& name,
                                 void (*visit)(std::string_view)) {
  { header.peer() } -> std::same_as<Peer>;
  { header.is_last_line_known() } -> std::same_as<bool>;
  header.for_each_line(name, visit);
};

/// A field's lines joined by commas, or nothing if there are several and the last is not known.
template <HeaderSection H>
std::string joined_lines(const H& header, const std::string& name) {
  std::string joined;
  int lines = 0;
  header.for_each_line(
      name, [&](std::string_view line) { joined.append(lines++ == 0 ? "" : ",").append(line); });
  if (lines > 1 && !header.is_last_line_known()) joined.clear();
  return joined;
}

template <class F>
concept ReadsRequestFields = requires(const typename F::Request& request, const std::string& name) {
  { F::request_field(request, name) } -> std::convertible_to<std::string_view>;
};

/// The `HeaderSection` of any `Framework`, which joins the lines itself and answers for their
/// order.
template <http::Framework F>
struct FrameworkHeader {
  [[nodiscard]] Peer peer() const { return Peer::parse(F::peer(request)); }
  [[nodiscard]] static bool is_last_line_known() noexcept { return true; }

  template <class Visit>
  void for_each_line([[maybe_unused]] const std::string& name, Visit visit) const {
    if constexpr (ReadsRequestFields<F>) {
      if (name != "X-Forwarded-For") return visit(F::request_field(request, name));
    }
    visit(F::forwarded_for(request));
  }

  const typename F::Request& request;
};

}  // namespace sluice::detail
