#pragma once

#include <cstddef>
#include <streambuf>
#include <string>
#include <utility>

namespace sluice::pick {

/// Splits bytes into numbered lines that end in LF, CRLF or CR, without a byte-order mark.
class LineReader {
 public:
  LineReader(std::streambuf& bytes, std::string file) : bytes_{&bytes}, file_{std::move(file)} {}

  /// Moves to the next line; false at the end. Throws InputError on what is not text.
  [[nodiscard]] bool next();

  /// The same, passing over lines of nothing but blanks and delimiters.
  [[nodiscard]] bool next_filled();

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::size_t number() const { return number_; }
  [[nodiscard]] const std::string& file() const { return file_; }

 private:
  std::streambuf* bytes_;
  std::string file_;
  std::string text_;
  std::size_t number_ = 0;
};

}  // namespace sluice::pick
