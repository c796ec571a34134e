#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/redis/detail/client/hiredis.hpp>
#include <sluice/redis/detail/client/protocol.hpp>
#include <sluice/redis/detail/client/url.hpp>
#include <sluice/redis/detail/key_names.hpp>

namespace sluice::detail::redis {

inline constexpr int slot_count = 16'384;

/// By the key, or by the text in its first `{...}` if that is not empty.
inline std::size_t slot_of(std::string_view key) noexcept {
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1) {
    key = key.substr(open + 1, close - open - 1);
  }
  return wire::crc16(key) % slot_count;
}

/// A node as `speaker` names it: no host means the speaker's own, and "?" that it has no name.
inline std::optional<Address> announced_address(std::string_view host, long long port,
                                                const Address& speaker) {
  if (host == "?" || (host.empty() && speaker.is_unix())) return std::nullopt;
  if (port < 1 || port > highest_port) return std::nullopt;
  return Address{host.empty() ? speaker.host : std::string{host}, static_cast<int>(port)};
}

struct Redirect {
  bool is_lasting;  ///< MOVED, as against ASK.
  Address address;
};

/// Reads "MOVED slot host:port" or "ASK slot host:port".
inline std::optional<Redirect> parse_redirect(std::string_view error, const Address& speaker) {
  const bool is_lasting = error.starts_with("MOVED ");
  if (!is_lasting && !error.starts_with("ASK ")) return std::nullopt;
  const std::string_view target = error.substr(error.rfind(' ') + 1);
  const std::size_t colon = target.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const int port = parse_number(target.substr(colon + 1), 1, highest_port).value_or(0);
  std::optional<Address> address = announced_address(target.substr(0, colon), port, speaker);
  if (!address) return std::nullopt;
  return Redirect{is_lasting, std::move(*address)};
}

struct SlotRange {
  std::size_t first;
  std::size_t last;
  /// The primary, then its replicas.
  std::vector<Address> servers;
};

/// Reads the reply to CLUSTER SLOTS, leaving out what it cannot use.
inline std::vector<SlotRange> parse_slot_ranges(const redisReply& reply, const Address& speaker) {
  std::vector<SlotRange> ranges;
  for (std::size_t row = 0; row < reply.elements; ++row) {
    const redisReply& entry = *reply.element[row];
    if (entry.elements < 3) continue;
    const long long first = entry.element[0]->integer;
    const long long last = entry.element[1]->integer;
    if (first < 0 || last < first || last >= slot_count) continue;
    SlotRange range{static_cast<std::size_t>(first), static_cast<std::size_t>(last), {}};
    for (std::size_t column = 2; column < entry.elements; ++column) {
      const redisReply& server = *entry.element[column];
      if (server.elements < 2) break;
      std::optional<Address> address =
          announced_address(text_of(*server.element[0]), server.element[1]->integer, speaker);
      if (!address) break;
      range.servers.push_back(std::move(*address));
    }
    if (!range.servers.empty()) ranges.push_back(std::move(range));
  }
  return ranges;
}

}  // namespace sluice::detail::redis
