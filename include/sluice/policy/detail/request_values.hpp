#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/base/compiler.hpp>
#include <sluice/http/detail/address.hpp>
#include <sluice/http/detail/client_resolver.hpp>
#include <sluice/http/detail/network.hpp>
#include <sluice/http/detail/peer.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/attribute_names.hpp>
#include <sluice/policy/detail/normal_form.hpp>
#include <sluice/policy/detail/path_forms.hpp>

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

  /// False if the client may show the handler another text, as by a trailer. The attribute then
  /// fits a limit, but wins no exemption and picks no key.
  [[nodiscard]] virtual bool is_sure(std::string_view /*name*/) const { return true; }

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

/// Where servers would read a request in several ways, it *possibly* fits a match if one reading
/// does, and *surely* if all do. A limit asks the first, and an exemption the second. An override
/// asks only about the reading that is *in the key*, so that a key has one rate.
enum class Certainty : std::uint8_t { possibly, surely, in_key };

/// The attributes of one request that a policy reads, in their normal form. It keeps its memory
/// from one request to the next.
class RequestValues {
 public:
  void read(const AttributeSource& source, const AttributeNames& names, const ClientRules& rules) {
    values_.resize(names.size());
    values_[AttributeNames::address].reset();
    client_.reset();
    in_doubt_.clear();
    bool lacks_one = false;
    for (const AttributeId id : names.in_use()) {
      std::optional<std::string_view> found = source.find(names.name_of(id));
      if (id == AttributeNames::host) found = read_host(found, source.find("path"));
      lacks_one = lacks_one || !found || found->empty();
      if (!found) {
        values_[id].reset();
        continue;
      }
      if (!source.is_sure(names.name_of(id))) in_doubt_.push_back(id);
      // Copying the optional as a whole would stall on store forwarding, so the view is rebuilt.
      values_[id].emplace(normal_form(id, {found->data(), found->size()}, source, rules));
    }
    if ((!lacks_one && in_doubt_.empty()) || values_[AttributeNames::address]) [[likely]]
      return;
    // It stands in a key for what is lacking.
    if (const auto address = source.find("address")) {
      values_[AttributeNames::address] = read_address(source, rules, *address);
    }
  }

  /// The path is resolved, and an IPv6 address cut to its prefix.
  [[nodiscard]] const std::optional<std::string_view>& operator[](AttributeId id) const noexcept {
    return values_[id];
  }

  [[nodiscard]] bool is_sure(AttributeId id) const noexcept {
    return std::ranges::find(in_doubt_, id) == in_doubt_.end();
  }

  template <class Visit>
  void for_each_reading(AttributeId id, Certainty certainty, Visit& visit) const {
    if (!values_[id]) return;
    if (certainty == Certainty::in_key) {
      if (is_sure(id))
        visit(id == AttributeNames::method && values_[id] == "HEAD" ? "GET" : *values_[id]);
      return;
    }
    const bool is_generous = certainty == Certainty::possibly;
    if (!is_generous && !is_sure(id)) return;
    if (id == AttributeNames::path) {
      for (const std::string_view form : path_.all) {
        visit(without_last_slash(form));
        if (is_generous && form.size() > 1 && form.ends_with('/')) visit(form);
      }
    } else if (id == AttributeNames::host && values_[id]->data() == two_hosts.data()) {
      visit(host_);
      visit(target_host_);
    } else {
      visit(*values_[id]);
      // The handler of GET answers it.
      if (id == AttributeNames::method && is_generous && values_[id] == "HEAD") visit("GET");
    }
  }

  /// The whole address. There is none if the attribute is missing, or is some other text.
  [[nodiscard]] const std::optional<Network>& client() const noexcept { return client_; }

 private:
  /// Such requests share a key, since the client could vary whichever host the server ignores.
  static constexpr std::string_view two_hosts = "(two hosts)";

  SLUICE_INLINE std::string_view normal_form(AttributeId id, std::string_view text,
                                             const AttributeSource& source,
                                             const ClientRules& rules) {
    switch (id) {
      case AttributeNames::address: return read_address(source, rules, text);
      case AttributeNames::method: return in_upper_case(method_, text);
      case AttributeNames::path: path_ = paths_.normalize(text); return path_.resolved;
      default: return text;
    }
  }

  std::optional<std::string_view> read_host(std::optional<std::string_view> field,
                                            std::optional<std::string_view> target) {
    if (field) field = assign_lower_case(host_, bare_host(*field));
    if (!target || target->starts_with('/')) return field;
    const std::string_view named = assign_lower_case(target_host_, bare_host(Target{*target}.host));
    if (named.empty()) return field;
    return !field || field == named ? named : two_hosts;
  }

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
  std::vector<AttributeId> in_doubt_;
  std::optional<Network> client_;
  PathForms path_;
  PathNormalizer paths_;
  std::string address_;
  std::string method_;
  std::string host_;
  std::string target_host_;
};

}  // namespace sluice::detail
