#pragma once

#include <algorithm>
#include <cctype>
#include <iostream>
#include <string>

namespace gateway {

/// One write for a line, so that threads do not mix theirs. Others' text cannot add a line.
inline void log(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, '?');
  std::cerr << "gateway: " + text + "\n";
}

}  // namespace gateway
