#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>

#include <sluice/base/backoff.hpp>
#include <sluice/base/scope_exit.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Where the routine sweep stands. Ordinary calls move it on a little at a time, one thread at
/// once. It rests between passes: a busy key that is briefly fresh should not be dropped again and
/// again.
class alignas(cache_line) SweepCursor {
 public:
  struct Position {
    std::size_t shard = 0;
    std::size_t group = 0;
  };

  explicit SweepCursor(Duration window) noexcept
      : rest_{std::min<Duration>(window / 2, std::chrono::seconds{1})} {}

  /// If a sweep is due and no other thread is at it, calls `advance(position)`, which returns true
  /// when it has reached the end.
  template <class Advance>
  void step(Duration now, Advance advance) {
    // Relaxed: these two only decide whether to try. The flag orders all else.
    const Duration start = pass_start_.load(std::memory_order_relaxed);
    const bool is_resting = !is_in_pass_.load(std::memory_order_relaxed);
    if (is_resting && now >= start && !has_ended(start, rest_, now)) return;
    if (is_busy_.exchange(true, std::memory_order_acquire)) return;
    const ScopeExit release{[&] { is_busy_.store(false, std::memory_order_release); }};
    if (is_resting) pass_start_.store(now, std::memory_order_relaxed);
    const bool is_done = advance(position_);
    if (is_done) position_ = {};
    is_in_pass_.store(!is_done, std::memory_order_relaxed);
  }

 private:
  Duration rest_;
  std::atomic<Duration> pass_start_{Duration::min()};
  std::atomic<bool> is_in_pass_{false};
  std::atomic<bool> is_busy_{false};
  Position position_;
};

}  // namespace sluice::detail
