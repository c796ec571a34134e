#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice::pick::html {

inline constexpr std::string_view doctype = "<!DOCTYPE html>";

/// Text as markup. What comes from a log must be printable() first.
[[nodiscard]] std::string escaped(std::string_view text);

/// An element that holds only this text.
[[nodiscard]] std::string element(std::string_view tag, std::string_view text);

using Row = std::vector<std::string>;

/// A table of text, whose first row is its header.
[[nodiscard]] std::string table(const std::vector<Row>& rows);

/// A whole page around the markup of its body. It runs no script and loads nothing.
[[nodiscard]] std::string document(std::string_view title, std::string_view body);

}  // namespace sluice::pick::html
