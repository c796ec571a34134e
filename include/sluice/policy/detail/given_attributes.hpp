#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include <sluice/policy/attributes.hpp>
#include <sluice/policy/detail/attribute_names.hpp>
#include <sluice/policy/detail/request_values.hpp>

// The two ways in which a program gives a request's attributes.
namespace sluice::detail {

class ListedAttributes final : public AttributeSource {
 public:
  explicit ListedAttributes(std::initializer_list<Attribute> list) noexcept
      : list_{list.begin(), list.size()} {}

  /// Of two with one name the later counts, as in `Attributes`.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const override {
    for (std::size_t left = list_.size(); left > 0; --left) {
      const Attribute& attribute = list_[left - 1];
      if (is_same_attribute(name, attribute.name)) return attribute.value;
    }
    return std::nullopt;
  }

 private:
  std::span<const Attribute> list_;
};

class GatheredAttributes final : public AttributeSource {
 public:
  explicit GatheredAttributes(const Attributes& attributes) noexcept : attributes_{attributes} {}

  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const override {
    return attributes_.find(name);
  }

 private:
  const Attributes& attributes_;
};

}  // namespace sluice::detail
