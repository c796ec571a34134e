#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace sluice::detail {

/// A string key as a table holds it. Up to 24 characters lie inline, where a `std::string` takes 32
/// bytes for 15. That covers an IPv4 address and an IPv6 /64, so finding one follows no pointer.
///
/// The last byte tells the forms apart. Below `first_tag` it is the 24th character. From there on
/// it gives a shorter length, or says that the bytes hold a pointer and a length.
class KeyText {
 public:
  explicit KeyText(std::string_view text) {
    const bool is_inline =
        text.size() < capacity ||
        (text.size() == capacity && static_cast<unsigned char>(text.back()) < first_tag);
    if (is_inline) {
      bytes_.back() = static_cast<char>(first_tag + text.size());
      text.copy(bytes_.data(), capacity);
    } else {
      const OnHeap copy{new char[text.size()], text.size()};
      text.copy(copy.data, copy.size);
      std::memcpy(bytes_.data(), &copy, sizeof copy);
      bytes_.back() = static_cast<char>(heap_tag);
    }
  }

  KeyText(KeyText&& other) noexcept : bytes_{std::exchange(other.bytes_, {})} {}
  KeyText& operator=(KeyText&&) = delete;

  ~KeyText() {
    if (tag() == heap_tag) delete[] on_heap().data;
  }

  [[nodiscard]] std::string_view view() const noexcept {
    if (tag() == heap_tag) return {on_heap().data, on_heap().size};
    return {bytes_.data(), tag() < first_tag ? capacity : tag() - first_tag};
  }

  explicit operator std::string() const { return std::string{view()}; }
  bool operator==(std::string_view text) const noexcept { return view() == text; }

  [[nodiscard]] std::size_t heap_bytes() const noexcept {
    return tag() == heap_tag ? on_heap().size : 0;
  }

 private:
  struct OnHeap {
    char* data;
    std::size_t size;
  };

  static constexpr std::size_t capacity = 24;
  static constexpr std::size_t first_tag = 0xc0;  // no UTF-8 text ends in such a byte
  static constexpr std::size_t heap_tag = 0xff;

  [[nodiscard]] std::size_t tag() const noexcept {
    return static_cast<unsigned char>(bytes_.back());
  }

  [[nodiscard]] OnHeap on_heap() const noexcept {
    OnHeap text{};
    std::memcpy(&text, bytes_.data(), sizeof text);
    return text;
  }

  std::array<char, capacity> bytes_{};
};

}  // namespace sluice::detail
