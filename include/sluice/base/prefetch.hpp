#pragma once

#include <cstddef>
#include <cstdint>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>

namespace sluice::detail {

/// Starts fetching cache lines that are about to be written. Any address will do.
SLUICE_INLINE void prefetch_lines([[maybe_unused]] std::uintptr_t address,
                                  [[maybe_unused]] std::size_t count) noexcept {
#if defined(__GNUC__)
  for (std::size_t line = 0; line < count; ++line) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside any object
    __builtin_prefetch(reinterpret_cast<const void*>(address + line * cache_line), 1);
  }
#endif
}

}  // namespace sluice::detail
