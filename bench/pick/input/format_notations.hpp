#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// The notations in which servers describe their logs, each turned into the same pieces.
namespace sluice::pick {

/// Fixed text, and the variable that follows it. Only a format's last piece has no variable.
struct FormatPiece {
  std::string before{};
  std::string variable{};  ///< by nginx's name for it, where it has one
  std::size_t blanks = 0;  ///< that its value always holds, as a time does before its zone
};

using FormatPieces = std::vector<FormatPiece>;

/// From text such as `$remote_addr [$time_local]`.
[[nodiscard]] FormatPieces nginx_pieces(std::string_view text);

/// From the names after `#Fields:` in a W3C log.
[[nodiscard]] FormatPieces w3c_pieces(std::string_view names, char separator);

/// From an nginx log_format or an Apache LogFormat: the text alone, or the whole directive. Empty
/// if it has no variable. Throws std::invalid_argument for one that is cut short.
[[nodiscard]] FormatPieces directive_pieces(std::string_view text);

}  // namespace sluice::pick
