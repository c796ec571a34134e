#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/policy/detail/attribute_names.hpp>

namespace sluice {

class Policy;

/// A named text of a request: `address`, `method`, `host`, `path`, `header.NAME`, or one of your
/// own, such as `plan`.
struct Attribute {
  std::string_view name;
  std::string_view value;
};

/// A request's attributes, gathered one by one. It owns their texts.
class Attributes {
 public:
  Attributes() = default;

  Attributes(std::initializer_list<Attribute> attributes) {
    for (const Attribute& attribute : attributes) {
      set(attribute.name, attribute.value);
    }
  }

  /// Replaces any value that the name had.
  void set(std::string_view name, std::string_view value) {
    known_key_.reset();
    for (auto& [own_name, own_value] : texts_) {
      if (detail::is_same_attribute(own_name, name)) {
        own_value = value;
        return;
      }
    }
    texts_.emplace_back(name, value);
  }

  /// The text is valid until the next change.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const noexcept {
    for (const auto& [own_name, value] : texts_) {
      if (detail::is_same_attribute(own_name, name)) return value;
    }
    return std::nullopt;
  }

  using const_iterator = std::vector<std::pair<std::string, std::string>>::const_iterator;

  /// The pairs of a name and a value, in the order in which they were set.
  [[nodiscard]] const_iterator begin() const noexcept { return texts_.begin(); }
  [[nodiscard]] const_iterator end() const noexcept { return texts_.end(); }

 private:
  friend Policy;

  /// The key that these were read from, which their texts may be too short to give again.
  struct KnownKey {
    std::vector<std::string> per;
    std::string text;
  };

  std::optional<KnownKey> known_key_;
  std::vector<std::pair<std::string, std::string>> texts_;
};

}  // namespace sluice
