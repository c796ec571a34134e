#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/http/detail/address.hpp>
#include <sluice/http/detail/client_resolver.hpp>
#include <sluice/http/detail/network.hpp>
#include <sluice/http/detail/peer.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/attribute_names.hpp>
#include <sluice/policy/detail/normal_form.hpp>

namespace sluice::detail {

/// How a policy finds a request's client.
struct ClientRules {
  explicit ClientRules(const PolicyConfig& config)
      : resolver{config.trusted_proxies, config.ipv6_prefix, config.client_field},
        field_attribute{std::string{header_prefix} + lower_case_of(config.client_field)} {}

  ClientResolver resolver;
  std::string field_attribute;
};

/// Where a check reads a request. It is read under a lock, so it calls none of the options.
class AttributeSource {
 public:
  /// A header's name comes in lower case. The text must last until the check returns.
  [[nodiscard]] virtual std::optional<std::string_view> find(std::string_view name) const = 0;

  /// Follows `address` back through the trusted proxies. It is not asked if that is a bare IPv4
  /// address of no proxy.
  [[nodiscard]] virtual std::optional<Address> client(const ClientRules& rules,
                                                      std::string_view address) const {
    return rules.resolver.resolve(Peer{address}, [&](const std::string&, auto visit) {
      if (const auto line = find(rules.field_attribute)) visit(*line, true);
    });
  }

 protected:
  ~AttributeSource() = default;
};

/// The attributes of one request that a policy reads, in their normal form. It keeps its memory
/// from one request to the next.
class RequestValues {
 public:
  void read(const AttributeSource& source, const AttributeNames& names, const ClientRules& rules) {
    values_.resize(names.size());
    client_.reset();
    path_ = {};
    for (const AttributeId id : names.in_use()) {
      std::optional<std::string_view>& value = values_[id];
      value = source.find(names.name_of(id));
      if (!value) continue;
      switch (id) {
        case AttributeNames::address: value = read_address(source, rules, *value); break;
        case AttributeNames::method: value = in_upper_case(method_, *value); break;
        case AttributeNames::host: value = assign_lower_case(host_, bare_host(*value)); break;
        case AttributeNames::path:
          path_ = paths_.normalize(*value);
          value = path_.resolved;
          break;
        default: break;
      }
    }
  }

  /// As it goes into a key: the path resolved, and an IPv6 address cut to its prefix.
  [[nodiscard]] const std::optional<std::string_view>& operator[](AttributeId id) const noexcept {
    return values_[id];
  }

  [[nodiscard]] const PathForms& path() const noexcept { return path_; }

  /// The whole address. There is none if the attribute is missing, or is some other text.
  [[nodiscard]] const std::optional<Network>& client() const noexcept { return client_; }

 private:
  std::string_view read_address(const AttributeSource& source, const ClientRules& rules,
                                std::string_view text) {
    // The usual case: a bare IPv4 address has one spelling, and this one is no proxy.
    const std::optional<Address> peer = Address::parse_ipv4(text);
    if (peer && !rules.resolver.is_trusted(*peer)) [[likely]] {
      client_ = Network{*peer};
      return text;
    }
    const std::optional<Address> address = source.client(rules, text);
    if (!address) {
      client_ = Network::parse(text);  // a key of `ClientIdentifier`'s, such as 2001:db8::/64
      return text;
    }
    client_ = Network{*address};
    address_.clear();
    rules.resolver.append_key(address_, address);
    return address_;
  }

  std::vector<std::optional<std::string_view>> values_;
  std::optional<Network> client_;
  PathForms path_;
  PathNormalizer paths_;
  std::string address_;
  std::string method_;
  std::string host_;
};

}  // namespace sluice::detail
