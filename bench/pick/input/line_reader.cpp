#include "pick/input/line_reader.hpp"

#include <string_view>

#include "pick/input/errors.hpp"

namespace sluice::pick {

bool LineReader::next() {
  constexpr int end = std::streambuf::traits_type::eof();
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

  int byte = bytes_->sbumpc();
  if (byte == end) return false;
  ++number_;
  text_.clear();
  for (; byte != end && byte != '\n' && byte != '\r'; byte = bytes_->sbumpc()) {
    if (byte == 0) {
      throw InputError{file_, number_,
                       "a zero byte: the file is compressed, binary or UTF-16; "
                       "save it as plain UTF-8 text"};
    }
    text_.push_back(static_cast<char>(byte));
  }
  if (byte == '\r' && bytes_->sgetc() == '\n') bytes_->sbumpc();
  // On any line, since files that were joined keep their marks.
  if (text_.starts_with(byte_order_mark)) text_.erase(0, byte_order_mark.size());
  return true;
}

bool LineReader::next_filled() {
  while (next()) {
    if (text_.find_first_not_of(" \t,;") != std::string::npos) return true;
  }
  return false;
}

}  // namespace sluice::pick
