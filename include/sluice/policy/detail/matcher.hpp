#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/http/detail/network_set.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/attribute_names.hpp>
#include <sluice/policy/detail/pattern.hpp>
#include <sluice/policy/detail/request_values.hpp>

namespace sluice::detail {

/// Whether a request fits a match with its path as written, and with its path resolved.
struct Fit {
  bool as_written = false;
  bool resolved = false;
};

/// A `PolicyMatch`, made ready for requests.
class Matcher {
 public:
  struct Condition {
    AttributeId attribute;
    std::vector<Pattern> patterns;

    [[nodiscard]] bool fits(std::string_view value) const noexcept {
      return std::ranges::any_of(patterns, [&](const Pattern& each) { return each.fits(value); });
    }
  };

  Matcher(const PolicyMatch& match, AttributeNames& names) {
    for (const auto& [name, values] : match) {
      const AttributeId attribute = names.add(name);
      if (attribute == AttributeNames::address) {
        ranges_.emplace(values);
        continue;
      }
      conditions_.push_back({attribute, {}});
      for (const std::string& value : values) {
        conditions_.back().patterns.emplace_back(attribute, value);
      }
    }
  }

  /// All but that on the address.
  [[nodiscard]] const std::vector<Condition>& conditions() const noexcept { return conditions_; }

  [[nodiscard]] Fit fit(const RequestValues& request) const noexcept {
    Fit fit{true, true};
    for (const Condition& condition : conditions_) {
      const std::optional<std::string_view>& value = request[condition.attribute];
      if (!value) return {};
      if (condition.attribute == AttributeNames::path && request.path().differ()) [[unlikely]] {
        fit = {condition.fits(request.path().written), condition.fits(*value)};
      } else if (!condition.fits(*value)) {
        return {};
      }
    }
    if (ranges_ && !(request.client() && ranges_->contains(*request.client()))) return {};
    return fit;
  }

 private:
  std::vector<Condition> conditions_;
  std::optional<NetworkSet> ranges_;
};

}  // namespace sluice::detail
