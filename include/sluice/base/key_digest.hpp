#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include <sluice/base/compiler.hpp>

namespace sluice::detail {

using KeyDigest = std::array<std::uint64_t, 2>;
using DigestSecret = std::array<std::uint64_t, 2>;

using DigestText = std::array<char, 32>;

inline DigestText to_hex(const KeyDigest& digest) noexcept {
  DigestText text{};
  for (std::size_t index = 0; index < text.size(); ++index) {
    text[index] = "0123456789abcdef"[digest[index / 16] >> (60 - index % 16 * 4) & 15];
  }
  return text;
}

/// SipHash-1-3 with 128 bits of output. Keys with one digest would share a limit, and without the
/// secret nobody can find two, nor keys that crowd one shard.
class SipHash {
 public:
  [[nodiscard]] SLUICE_INLINE static KeyDigest of(const DigestSecret& secret,
                                                  std::string_view text) noexcept {
    SipHash hash{secret};
    const std::uint64_t length_byte = std::uint64_t{text.size()} << 56;
    for (; text.size() >= 8; text.remove_prefix(8)) {
      hash.absorb(load<std::uint64_t>(text, 0));
    }
    hash.absorb(length_byte | short_word(text));
    hash.c_ ^= 0xee;
    const std::uint64_t first = hash.squeeze();
    hash.b_ ^= 0xdd;
    return {first, hash.squeeze()};
  }

 private:
  explicit SipHash(const DigestSecret& secret) noexcept
      : a_{secret[0] ^ 0x736f'6d65'7073'6575},
        b_{secret[1] ^ 0x646f'7261'6e64'6f6d ^ 0xee},
        c_{secret[0] ^ 0x6c79'6765'6e65'7261},
        d_{secret[1] ^ 0x7465'6462'7974'6573} {}

  template <class Word>
  static std::uint64_t load(std::string_view text, std::size_t at) noexcept {
    Word word = 0;
    std::memcpy(&word, text.data() + at, sizeof word);
    return word;
  }

  /// Up to seven bytes as a number, from reads that may overlap.
  static std::uint64_t short_word(std::string_view text) noexcept {
    const auto in_place = [&]<class Word>(Word, std::size_t at) {
      return load<Word>(text, at) << (8 * at);
    };
    const std::size_t size = text.size();
    if (size >= 4) return in_place(std::uint32_t{}, 0) | in_place(std::uint32_t{}, size - 4);
    if (size >= 2) return in_place(std::uint16_t{}, 0) | in_place(std::uint16_t{}, size - 2);
    return size == 1 ? in_place(std::uint8_t{}, 0) : 0;
  }

  SLUICE_INLINE void round() noexcept {
    a_ += b_;
    c_ += d_;
    b_ = std::rotl(b_, 13) ^ a_;
    d_ = std::rotl(d_, 16) ^ c_;
    a_ = std::rotl(a_, 32) + d_;
    c_ += b_;
    b_ = std::rotl(b_, 17) ^ c_;
    d_ = std::rotl(d_, 21) ^ a_;
    c_ = std::rotl(c_, 32);
  }

  SLUICE_INLINE void absorb(std::uint64_t word) noexcept {
    d_ ^= word;
    round();
    a_ ^= word;
  }

  SLUICE_INLINE std::uint64_t squeeze() noexcept {
    round();
    round();
    round();
    return a_ ^ b_ ^ c_ ^ d_;
  }

  std::uint64_t a_;
  std::uint64_t b_;
  std::uint64_t c_;
  std::uint64_t d_;
};

}  // namespace sluice::detail
