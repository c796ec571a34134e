#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>

#include <sluice/detail/duration_text.hpp>
#include <sluice/detail/platform/compiler.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// Every bad rule ends here. It is not constexpr, so in a constant expression it is a compile
/// error.
[[noreturn]] SLUICE_COLD inline void refuse(std::string_view cause) {
  const std::string message = std::string{"sluice: "}.append(cause);
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  throw std::invalid_argument{message};
#else
  std::fprintf(stderr, "%s\n", message.c_str());
  std::abort();
#endif
}

template <class T>
struct Range {
  std::string_view name;
  T lowest;
  T highest;

  [[nodiscard]] constexpr bool contains(T value) const noexcept {
    return lowest <= value && value <= highest;
  }

  [[nodiscard]] SLUICE_COLD std::string complaint(T value) const {
    std::string result{name};
    result.append(" is ").append(text(value)).append(", outside the valid range ");
    return result.append(text(lowest)).append(" to ").append(text(highest));
  }

  constexpr void require(T value) const {
    if (!contains(value)) refuse(complaint(value));
  }

 private:
  static std::string text(Cost value) { return std::to_string(value); }
  static std::string text(Duration value) { return duration_text(value); }
};

}  // namespace sluice::detail
