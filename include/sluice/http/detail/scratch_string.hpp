#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string>

namespace sluice::detail {

/// An empty string that borrows its memory from the thread. Limiters and frameworks may take only a
/// `const std::string&`, and this gives them one with no allocation after a thread's first request.
/// If two are alive on one thread, the second has memory of its own.
class ScratchString {
 public:
  ScratchString() {
    swap_with_spare();
    text_.clear();
    if (text_.capacity() < usual_size) text_.reserve(usual_size);
  }

  ScratchString(const ScratchString&) = delete;
  ScratchString& operator=(const ScratchString&) = delete;
  ~ScratchString() { swap_with_spare(); }

  std::string& operator*() noexcept { return text_; }
  std::string* operator->() noexcept { return &text_; }

 private:
  static constexpr std::string::size_type usual_size = 200;

  /// MinGW may free a thread's variables before it destroys them, so there no memory is kept.
  void swap_with_spare() noexcept {
#ifndef __MINGW32__
    thread_local std::string spare;
    text_.swap(spare);
#endif
  }

  std::string text_;
};

/// Unlike `std::to_string`, it needs no string of its own.
inline std::string& append_number(std::string& text, std::int64_t number) {
  std::array<char, 20> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  return text.append(digits.data(), static_cast<std::string::size_type>(end - digits.data()));
}

}  // namespace sluice::detail
