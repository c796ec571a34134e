#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

#include "pick/text.hpp"

namespace sluice::pick {

/// A cause alone, from code that sees a value but not where it stands. It spoils one row at most.
class BadValue : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A cause that no skipping of rows may pass over: a doubt about the whole log, or a size limit.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Reads "FILE:LINE: cause", or "FILE: cause" where no one line is at fault.
class InputError : public std::runtime_error {
 public:
  InputError(std::string_view file, const std::string& cause)
      : std::runtime_error{printable(file) + ": " + cause} {}
  InputError(std::string_view file, std::size_t line, const std::string& cause)
      : std::runtime_error{printable(file) + ":" + std::to_string(line) + ": " + cause} {}
};

}  // namespace sluice::pick
