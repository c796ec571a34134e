#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Plain text for a terminal or a file.
namespace sluice::pick {

inline constexpr std::size_t page_width = 100;

using Cells = std::vector<std::string>;

/// Lines that fit the page, each with a lead and a space before its words.
[[nodiscard]] std::string wrapped(const std::string& text, std::string_view first_lead,
                                  std::string_view further_lead);

/// A paragraph that hangs from its label.
[[nodiscard]] std::string paragraph(std::string_view label, const std::string& text);

/// The first column is set left and the others right.
[[nodiscard]] std::string aligned(const std::vector<Cells>& rows);

/// The same, below a paragraph's text. The last column is text of any width, such as a key, which
/// so moves no other.
[[nodiscard]] std::string listing(std::vector<Cells> rows);

}  // namespace sluice::pick
