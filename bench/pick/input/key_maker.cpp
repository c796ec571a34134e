#include "pick/input/key_maker.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <sluice/http.hpp>

#include "pick/input/addresses.hpp"
#include "pick/input/errors.hpp"
#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

bool is_private(std::string_view address) {
  static const http::AddressRanges ranges{"10.0.0.0/8",    "172.16.0.0/12", "192.168.0.0/16",
                                          "100.64.0.0/10", "127.0.0.0/8",   "169.254.0.0/16",
                                          "fc00::/7",      "fe80::/10",     "::/64"};
  return address.starts_with("unix:") || ranges.contains(address);
}

}  // namespace

ClientFinder::ClientFinder(const ClientOptions& options)
    : identifier_{options.trusted_proxies, options.ipv6_prefix, options.client_field} {}

ClientFinder::Found ClientFinder::find(const RowCells& cells, std::size_t address,
                                       std::optional<std::size_t> forwarded) {
  std::string_view peer = cells[address];
  std::string_view list;
  if (peer.find(',') != std::string_view::npos) {
    list = earlier_hops(peer);
    peer = last_hop(peer);
  } else if (forwarded && *forwarded != address && cells[*forwarded] != "-") {
    list = cells[*forwarded];
  }
  // It is its own key, since IPv4 has one spelling.
  if (list.empty() && sluice::detail::Address::parse_ipv4(peer)) return {peer, list, true};
  key_ = identifier_.identify(peer, [list] { return list; });
  if (key_ != sluice::detail::ClientResolver::unknown) return {key_, list, true};
  // A host name, which the middleware never sees, still tells one client from another.
  return {without_port(peer), list, false};
}

std::string_view KeyMaker::key_of(const RowCells& cells, const Fields& fields) {
  if (fields.key_is_guessed && !guessed_field_) guessed_field_ = fields.key.front().name;
  if (fields.key.size() == 1) return text_of(fields.key.front(), cells, fields);
  joined_.clear();
  for (const KeyPart& part : fields.key) {
    if (!joined_.empty()) joined_ += ' ';
    // Escaped, so that "a b" with "c" is another key than "a" with "b c".
    const bool is_last = &part == &fields.key.back();
    for (const char letter : text_of(part, cells, fields)) {
      if (!is_last && (letter == ' ' || letter == '\\')) joined_ += '\\';
      joined_ += letter;
    }
  }
  return joined_;
}

std::string_view KeyMaker::text_of(const KeyPart& part, const RowCells& cells,
                                   const Fields& fields) {
  std::string_view text = cells[part.source.column];
  if (text.empty() && !part.may_be_missing) {
    if (text.data() == nullptr) throw BadValue{"the field " + excerpt(part.name) + " is missing"};
    throw BadValue{"the key is empty; fill it in, or choose another with --key"};
  }
  if (part.kind == KeyPart::Kind::client) {
    const ClientFinder::Found client = clients_.find(cells, part.source.column, fields.forwarded);
    if (client.is_address) ++calls_with_address_;
    if (client.key.empty() || client.key == "-") ++calls_without_client_;
    if (!client.forwarded.empty()) note_forwarding(client);
    text = client.key;
  } else {
    text = part.source.value_in(cells);
    if (part.kind == KeyPart::Kind::path && !text.empty()) text = paths_.normalize(text).resolved;
  }
  return text.empty() ? "-" : text;
}

void KeyMaker::note_forwarding(const ClientFinder::Found& client) {
  const std::string_view origin = trimmed(client.forwarded.substr(0, client.forwarded.find(',')));
  if (origin == client.key || !is_address(origin)) return;
  const std::string origin_key = http::ClientIdentifier{{}, options_.ipv6_prefix}.identify(
      origin, [] { return std::string_view{}; });
  if (origin_key == client.key) return;
  Relayed& relayed = is_private(client.key) ? by_private_peers_ : by_public_peers_;
  if (relayed.calls++ == 0) relayed.first_peer = client.key;
}

std::vector<std::string> KeyMaker::warnings(const Traffic& traffic) const {
  // Fewer calls than these show nothing about a key.
  constexpr std::int64_t some_calls = 10;
  constexpr std::int64_t many_calls = 100;
  const std::int64_t calls = std::ssize(traffic.events);
  const auto share = [calls](std::int64_t part) {
    return fmt::format("{} of {}", grouped(part), counted(calls, "call"));
  };
  // A client may send the field too, so a public peer is taken for a proxy only on strong evidence.
  const bool is_behind_public = options_.trusted_proxies.empty() && calls >= many_calls &&
                                by_public_peers_.calls * 10 >= calls * 9;
  if (by_private_peers_.calls * 2 > calls || is_behind_public) {
    const Relayed& relayed = is_behind_public ? by_public_peers_ : by_private_peers_;
    return {fmt::format(
        "{} came from an address such as {} but were forwarded for another, so a proxy is counted "
        "as one client. Name your proxies with --trusted-proxy RANGE, or in a policy's "
        "trusted_proxies",
        share(relayed.calls), printable(relayed.first_peer))};
  }
  if (calls_without_client_ * 2 > calls) {
    return {share(calls_without_client_) +
            " have no address, and are counted as one client. Log it, or choose a key with --key"};
  }
  if (!guessed_field_) return {};
  if (calls >= some_calls && std::ssize(traffic.keys) == calls && calls_with_address_ == 0) {
    return {
        fmt::format("the key {} is no address and differs in every row, so it may name the call "
                    "and not the caller. Choose a key with --key",
                    excerpt(*guessed_field_))};
  }
  const bool may_be_server = calls_with_address_ == 0 && is_one_of(*guessed_field_, {"host"});
  if (calls >= many_calls && traffic.keys.size() == 1 &&
      (may_be_server || is_private(traffic.keys.front()))) {
    return {
        fmt::format("every call has the key {}, which may be a server or a proxy. Log the "
                    "forwarded field and give --trusted-proxy, or choose a key with --key",
                    excerpt(traffic.keys.front()))};
  }
  return {};
}

}  // namespace sluice::pick
