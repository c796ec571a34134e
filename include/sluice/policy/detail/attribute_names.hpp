#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/base/ascii.hpp>
#include <sluice/base/compiler.hpp>

namespace sluice::detail {

inline constexpr std::string_view header_prefix = "header.";

/// As in HTTP, the case of a header's name makes no difference. That of other names does.
SLUICE_INLINE bool is_same_attribute(std::string_view one, std::string_view other) noexcept {
  if (one.size() != other.size()) return false;
  if (one.empty()) return true;
  if (one.front() != other.front()) return false;
  const auto is_same_letter = [](char a, char b) { return lower_case_of(a) == lower_case_of(b); };
  return one == other ||
         (one.starts_with(header_prefix) && std::ranges::equal(one, other, is_same_letter));
}

using AttributeId = std::size_t;

/// Numbers the attributes that a policy reads, so that a check looks each one up once.
class AttributeNames {
 public:
  // These have a normal form, so their numbers are fixed.
  static constexpr AttributeId address = 0;
  static constexpr AttributeId method = 1;
  static constexpr AttributeId host = 2;
  static constexpr AttributeId path = 3;

  AttributeId add(std::string_view name) {
    AttributeId id = 0;
    while (id < names_.size() && !is_same_attribute(names_[id], name))
      ++id;
    if (id == names_.size()) {
      names_.emplace_back(name.starts_with(header_prefix) ? lower_case_of(name) : name);
    }
    if (std::ranges::find(in_use_, id) == in_use_.end()) in_use_.push_back(id);
    return id;
  }

  [[nodiscard]] const std::string& name_of(AttributeId id) const noexcept { return names_[id]; }
  [[nodiscard]] std::size_t size() const noexcept { return names_.size(); }
  [[nodiscard]] const std::vector<AttributeId>& in_use() const noexcept { return in_use_; }

 private:
  std::vector<std::string> names_{"address", "method", "host", "path"};
  std::vector<AttributeId> in_use_;
};

}  // namespace sluice::detail
