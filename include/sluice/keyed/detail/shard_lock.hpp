#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>
#include <utility>

#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/thread_group.hpp>
#include <sluice/lock/atomic_of.hpp>

namespace sluice::detail {

/// Where a thread says which shard of a table it is visiting. It has one for each group of threads.
template <class L>
struct alignas(cache_line) VisitorSeat {
  AtomicOf<L, const void*> shard{nullptr};
  /// It belongs to the thread that has the seat.
  unsigned visits = 0;
};

template <class L>
using VisitorSeats = std::array<VisitorSeat<L>, thread_group_count>;

/// The lock of a shard. Threads that take it by turns pass its cache line to and fro, which costs
/// more than the rest of a call. So a shard that several threads use is *opened*: a call can then
/// *visit* it without the lock, and writes only its own seat and its key's slot. A visitor may read
/// the shard, and change the state of a key that it has marked as busy.
///
/// `lock` closes the shard, and waits until the visitors have left. A visitor takes its seat and
/// then sees whether the shard is open; `lock` closes it and then looks at the seats. The order is
/// sequentially consistent, so at least one of the two sees the other.
template <class L>
class ShardLock {
 public:
  using Seat = VisitorSeat<L>;

  explicit ShardLock(VisitorSeats<L>* seats) noexcept : seats_{seats} {}

  SLUICE_INLINE void lock() {
    lock_.lock();
    if (is_open()) [[unlikely]] {
      close();
    }
  }

  void unlock() { lock_.unlock(); }

  /// The lock alone, which lets visitors stay. Its holder may read what they do not change.
  [[nodiscard]] L& to_read() noexcept { return lock_; }

  /// Without the lock, only a hint.
  [[nodiscard]] bool is_open() const noexcept { return is_open_.load(std::memory_order_relaxed); }

  /// For the holder. It notes the thread's group, and tells whether it had noted another.
  [[nodiscard]] bool has_changed_hands() noexcept {
    const std::size_t former = std::exchange(last_group_, this_thread_group());
    return former != last_group_ && former != no_group;
  }

  /// For the holder, who may then only unlock. Release pairs with a visitor's load, which thus sees
  /// all that was done under the lock.
  void open() noexcept { is_open_.store(true, std::memory_order_release); }

  /// Null if the shard is closed, or another thread has the seat.
  [[nodiscard]] SLUICE_INLINE Seat* try_enter() noexcept {
    Seat& seat = (*seats_)[this_thread_group()];
    const void* vacant = nullptr;
    if (!seat.shard.compare_exchange_strong(vacant, this)) return nullptr;
    if (is_open_.load()) return &seat;
    leave(seat);
    return nullptr;
  }

  /// Release pairs with `close`, and with the seat's next taker.
  static void leave(Seat& seat) noexcept { seat.shard.store(nullptr, std::memory_order_release); }

 private:
  static constexpr std::size_t no_group = thread_group_count;

  SLUICE_NOINLINE void close() {
    is_open_.store(false);
    for (const Seat& seat : *seats_) {
      for (unsigned tries = 0; seat.shard.load() == this; ++tries) {
        // A visit is short, unless its thread has lost its core.
        tries < 256 ? relax_processor()
                    : std::this_thread::sleep_for(std::chrono::microseconds{20});
      }
    }
  }

  AtomicOf<L, bool> is_open_{false};
  SLUICE_NO_UNIQUE_ADDRESS L lock_{};
  VisitorSeats<L>* seats_;
  std::size_t last_group_ = no_group;
};

/// In its place in a table that has no visitors.
template <class L>
struct ClosedShardLock {
  explicit ClosedShardLock(const void* /*seats*/) {}

  void lock() { lock_.lock(); }
  void unlock() { lock_.unlock(); }
  [[nodiscard]] L& to_read() noexcept { return lock_; }

 private:
  SLUICE_NO_UNIQUE_ADDRESS L lock_{};
};

}  // namespace sluice::detail
