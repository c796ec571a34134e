#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <sluice/base/compiler.hpp>

// Unsigned 128-bit arithmetic, for products such as limit * window.
namespace sluice::detail {

/// The operations that we need of `unsigned __int128`, for compilers that lack it.
class PortableWide {
 public:
  constexpr PortableWide(std::uint64_t low = 0) noexcept : low_{low} {}
  constexpr PortableWide(std::uint64_t high, std::uint64_t low) noexcept : high_{high}, low_{low} {}

  constexpr explicit operator std::uint64_t() const noexcept { return low_; }

  friend constexpr std::strong_ordering operator<=>(PortableWide, PortableWide) noexcept = default;

  friend constexpr PortableWide operator+(PortableWide a, PortableWide b) noexcept {
    const std::uint64_t low = a.low_ + b.low_;
    return {a.high_ + b.high_ + (low < a.low_ ? 1U : 0U), low};
  }

  friend constexpr PortableWide operator-(PortableWide a, PortableWide b) noexcept {
    return {a.high_ - b.high_ - (a.low_ < b.low_ ? 1U : 0U), a.low_ - b.low_};
  }

  friend constexpr PortableWide operator*(PortableWide a, std::uint64_t b) noexcept {
    constexpr std::uint64_t half = 0xffff'ffff;
    const std::uint64_t bottom = (a.low_ & half) * (b & half);
    const std::uint64_t first_cross = (a.low_ >> 32) * (b & half) + (bottom >> 32);
    const std::uint64_t second_cross = (a.low_ & half) * (b >> 32) + (first_cross & half);
    const std::uint64_t top = (a.low_ >> 32) * (b >> 32) + (first_cross >> 32);
    return {a.high_ * b + top + (second_cross >> 32), a.low_ * b};
  }

  /// By 1 to 64 bits.
  friend constexpr PortableWide operator>>(PortableWide a, int bits) noexcept {
    if (bits == 64) return {0, a.high_};
    return {a.high_ >> bits, a.high_ << (64 - bits) | a.low_ >> bits};
  }

  /// Long division. The divisor is below 2^63, so the doubled remainder fits.
  friend constexpr PortableWide operator/(PortableWide a, std::uint64_t divisor) noexcept {
    std::uint64_t remainder = a.high_ % divisor;
    std::uint64_t low = 0;
    for (int bit = 63; bit >= 0; --bit) {
      remainder = remainder << 1 | (a.low_ >> bit & 1);
      if (remainder >= divisor) {
        remainder -= divisor;
        low |= std::uint64_t{1} << bit;
      }
    }
    return {a.high_ / divisor, low};
  }

 private:
  std::uint64_t high_ = 0;
  std::uint64_t low_ = 0;
};

// clang-cl has the type, but Microsoft's runtime cannot divide it.
#if defined(__SIZEOF_INT128__) && !defined(_MSC_VER)
__extension__ using Wide = unsigned __int128;
#else
using Wide = PortableWide;
#endif

constexpr Wide multiply(std::uint64_t a, std::uint64_t b) noexcept {
  return Wide{a} * b;
}

/// The quotient rounded down, saturating. The divisor is positive and below 2^63.
SLUICE_INLINE constexpr std::int64_t divide_down(Wide dividend, std::uint64_t divisor) noexcept {
  constexpr std::uint64_t largest = std::numeric_limits<std::int64_t>::max();
  if (dividend <= largest) [[likely]] {  // one instruction, where the wide form is a call
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(dividend) / divisor);
  }
#if defined(__GNUC__) && defined(__x86_64__)
  if (!std::is_constant_evaluated() && (dividend >> 63) < divisor) {  // so is this
    auto low = static_cast<std::uint64_t>(dividend);
    auto high = static_cast<std::uint64_t>(dividend >> 64);
    asm volatile("div %2" : "+a"(low), "+d"(high) : "r"(divisor) : "cc");
    return static_cast<std::int64_t>(low);
  }
#endif
  const Wide quotient = dividend / divisor;
  return static_cast<std::int64_t>(quotient < largest ? static_cast<std::uint64_t>(quotient)
                                                      : largest);
}

/// The quotient rounded up, saturating.
SLUICE_INLINE constexpr std::int64_t divide_up(Wide dividend, std::uint64_t divisor) noexcept {
  return divide_down(dividend + (divisor - 1), divisor);
}

/// `(value * to + round) / from`, where that product would not fit. `value / from` saturates.
constexpr Wide rescale(Wide value, std::uint64_t from, std::uint64_t to,
                       std::uint64_t round) noexcept {
  const auto whole = static_cast<std::uint64_t>(divide_down(value, from));
  const Wide rest = value - multiply(whole, from);
  return multiply(whole, to) + (rest < from ? (rest * to + round) / from : 0);
}

}  // namespace sluice::detail
