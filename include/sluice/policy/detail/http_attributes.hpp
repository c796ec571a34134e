#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <sluice/http/detail/address.hpp>
#include <sluice/http/detail/client_resolver.hpp>
#include <sluice/http/detail/header_section.hpp>
#include <sluice/http/detail/scratch_string.hpp>
#include <sluice/policy/attributes.hpp>
#include <sluice/policy/detail/attribute_names.hpp>
#include <sluice/policy/detail/request_values.hpp>

namespace sluice::detail {

/// What a policy needs of framework `F` beyond `http::Framework`:
/// - `Header`, its `HeaderSection`, whose lines last as long as the request;
/// - `method(request)`;
/// - `target(request, scratch)`, which is not decoded, and may be a view of `scratch`;
/// - `keep_until_sent(response, admission)`, which may take the admission.
template <class F>
struct PolicyAdapter;

/// Reads from an HTTP request only what a policy asks for. The program's own attributes come first.
template <class F>
class HttpAttributes final : public AttributeSource {
  using Adapter = PolicyAdapter<F>;
  using Header = typename Adapter::Header;

 public:
  HttpAttributes(const typename F::Request& request, const Header& header,
                 const Attributes& own) noexcept
      : request_{request}, header_{header}, own_{own} {}

  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const override {
    if (const auto value = own_.find(name)) return value;
    if (name == "address") return ClientResolver::unknown;  // unless `client` finds one
    if (name == "path") return Adapter::target(request_, target_);
    if (name == "method") return Adapter::method(request_);
    if (name == "host") return first_line("host");
    if (name.starts_with(header_prefix)) return first_line(name.substr(header_prefix.size()));
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Address> client(const ClientRules& rules,
                                              std::string_view address) const override {
    if (!own_.find("address")) return rules.resolver.resolve(header_);
    return rules.resolver.resolve(WithOtherPeer{header_, address});
  }

 private:
  struct WithOtherPeer {
    [[nodiscard]] Peer peer() const noexcept { return Peer::parse(address); }
    [[nodiscard]] bool is_last_line_known() const { return header.is_last_line_known(); }

    template <class Visit>
    void for_each_line(const std::string& name, Visit visit) const {
      header.for_each_line(name, visit);
    }

    const Header& header;
    std::string_view address;
  };

  /// The line that the handler reads. With any other, a second line would give a client a new
  /// count while the handler still serves its account.
  [[nodiscard]] std::optional<std::string_view> first_line(std::string_view name) const {
    std::optional<std::string_view> first;
    ScratchString field;
    header_.for_each_line(field->assign(name), [&](std::string_view line) {
      if (!first) first = line;
    });
    return first;
  }

  const typename F::Request& request_;
  const Header& header_;
  const Attributes& own_;
  mutable std::string target_;
};

}  // namespace sluice::detail
