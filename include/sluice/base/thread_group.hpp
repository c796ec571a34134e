#pragma once

#include <atomic>
#include <cstddef>

namespace sluice::detail {

/// What every call writes can exist in this many copies, so that threads seldom share one.
inline constexpr std::size_t thread_group_count = 32;

/// Threads join the groups by turns. Any group is right for any thread, so it does no harm that
/// each shared library may count by itself. It is a reference so that tests whose threads are
/// coroutines can give each a group.
inline std::size_t& this_thread_group() noexcept {
  static std::atomic<std::size_t> threads{0};
  thread_local std::size_t group =
      threads.fetch_add(1, std::memory_order_relaxed) % thread_group_count;
  return group;
}

}  // namespace sluice::detail
