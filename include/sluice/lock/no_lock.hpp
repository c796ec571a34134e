#pragma once

namespace sluice {

/// For a limiter that one thread uses at a time, as in an event loop.
struct NoLock {
  static constexpr void lock() noexcept {}
  static constexpr void unlock() noexcept {}
};

}  // namespace sluice
