#pragma once

#include <array>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>

#include <sluice/base/compiler.hpp>
#include <sluice/base/duration_text.hpp>
#include <sluice/base/quantities.hpp>

namespace sluice::detail {

/// Every bad rule ends here. It is not constexpr, so in a constant expression it is a compile
/// error.
[[noreturn]] SLUICE_COLD inline void refuse_with(const char* message) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  throw std::invalid_argument{message};
#else
  std::fprintf(stderr, "%s\n", message);
  std::abort();
#endif
}

/// Holds any cause in our own words. Every limiter can refuse, and a `std::string` here would be
/// a good part of the code that each program has to compile.
using Sentence = std::array<char, 256>;

/// For a cause in our own words.
[[noreturn]] SLUICE_COLD inline void refuse(const char* cause) {
  Sentence message{};
  std::snprintf(message.data(), message.size(), "sluice: %.240s", cause);
  refuse_with(message.data());
}

/// For a cause that quotes the user's text, of any length.
[[noreturn]] SLUICE_COLD inline void refuse(std::string_view cause) {
  refuse_with(std::string{"sluice: "}.append(cause).c_str());
}

template <class T>
struct Range {
  const char* name;
  T lowest;
  T highest;

  [[nodiscard]] constexpr bool contains(T value) const noexcept {
    return lowest <= value && value <= highest;
  }

  [[nodiscard]] SLUICE_COLD Sentence complaint(T value) const noexcept {
    const Figure given = figure(value);
    const Figure from = figure(lowest);
    const Figure to = figure(highest);
    Sentence result{};
    std::snprintf(result.data(), result.size(),
                  "%s is %lld%s, outside the valid range %lld%s to %lld%s", name, given.count,
                  given.unit, from.count, from.unit, to.count, to.unit);
    return result;
  }

  constexpr void require(T value) const {
    if (!contains(value)) refuse(complaint(value).data());
  }

 private:
  struct Figure {
    long long count;
    const char* unit;
  };

  static Figure figure(Cost value) noexcept { return {value, ""}; }

  static Figure figure(Duration value) noexcept {
    const TimeUnit unit = natural_unit(value);
    return {value / unit.length, unit.symbol.data()};  // a whole literal, so it is terminated
  }
};

}  // namespace sluice::detail
