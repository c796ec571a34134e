#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <sluice/base/compiler.hpp>
#include <sluice/base/prefetch.hpp>

namespace sluice::detail {

/// Where a shard's slots lie, for a thread that does not hold its lock yet. The key's slot then
/// travels from memory while the lock is taken and the clock is read.
///
/// Relaxed throughout: a stale or torn hint only prefetches in vain.
template <class Table>
class SlotHint {
 public:
  /// Writes only on a change, so that every core can keep its copy.
  void follow(const Table& table) noexcept {
    const auto address = reinterpret_cast<std::uintptr_t>(table.data());
    if (address_.load(std::memory_order_relaxed) == address) return;
    address_.store(address, std::memory_order_relaxed);
    capacity_.store(table.capacity(), std::memory_order_relaxed);
  }

  SLUICE_INLINE void prefetch_for(std::uint32_t hash) const noexcept {
    const std::size_t capacity = capacity_.load(std::memory_order_relaxed);
    const std::uintptr_t slot = address_.load(std::memory_order_relaxed) +
                                Table::home(hash, capacity) * sizeof(typename Table::Entry);
    // A small table is in some core's cache, and fetching more than is needed takes it from there.
    prefetch_lines(slot, capacity < 1024 ? 1 : 3);
  }

 private:
  std::atomic<std::uintptr_t> address_{0};
  std::atomic<std::size_t> capacity_{0};
};

}  // namespace sluice::detail
