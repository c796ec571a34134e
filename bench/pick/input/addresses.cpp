#include "pick/input/addresses.hpp"

#include <sluice/http.hpp>

#include "pick/text/strings.hpp"

namespace sluice::pick {

bool is_address(std::string_view text) {
  return sluice::detail::Address::parse_endpoint(text).has_value();
}

std::string_view without_port(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || !all_digits(address.substr(colon + 1))) return address;
  const std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) return host.substr(1, host.size() - 2);
  return host.find(':') == std::string_view::npos ? host : address;
}

std::string_view last_hop(std::string_view list) {
  const std::size_t comma = list.rfind(',');
  return comma == std::string_view::npos ? list : trimmed(list.substr(comma + 1));
}

std::string_view earlier_hops(std::string_view list) {
  const std::size_t comma = list.rfind(',');
  return comma == std::string_view::npos ? std::string_view{} : list.substr(0, comma);
}

}  // namespace sluice::pick
