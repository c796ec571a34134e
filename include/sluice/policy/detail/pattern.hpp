#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/policy/detail/attribute_names.hpp>
#include <sluice/policy/detail/normal_form.hpp>
#include <sluice/policy/detail/path_forms.hpp>

namespace sluice::detail {

/// A value of a match, in which `*` stands for any text.
class Pattern {
 public:
  /// It takes the same normal form as the attribute's values do, or `/login/` would fit nothing.
  Pattern(AttributeId attribute, std::string_view text) {
    for (std::size_t star = 0; star != std::string_view::npos; text.remove_prefix(star + 1)) {
      star = text.find('*');
      literals_.push_back(normalized(attribute, text.substr(0, star)));
    }
    std::string& last = literals_.back();
    const bool is_root = literals_.size() == 1 && last == "/";
    if (attribute == AttributeNames::path && last.ends_with('/') && !is_root) last.pop_back();
    if (attribute == AttributeNames::host && last.ends_with('.')) last.pop_back();
  }

  /// The texts before, between and after the stars.
  [[nodiscard]] const std::vector<std::string>& literals() const noexcept { return literals_; }

 private:
  static std::string normalized(AttributeId attribute, std::string_view literal) {
    std::string buffer;
    if (attribute == AttributeNames::method) return std::string{in_upper_case(buffer, literal)};
    if (attribute == AttributeNames::host) return lower_case_of(literal);
    if (attribute != AttributeNames::path) return std::string{literal};
    append_decoded(buffer, literal);
    return buffer;
  }

  std::vector<std::string> literals_;
};

}  // namespace sluice::detail
