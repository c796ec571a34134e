#pragma once

#include <cstddef>
#include <mutex>
#include <utility>

#include <sluice/clock/clock.hpp>
#include <sluice/detail/compiler.hpp>
#include <sluice/detail/state_hooks.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// A cell holds a rule with its state, and runs a step `(algorithm, state, now)` on them as if no
/// other thread existed. A step of `update` returns something true exactly when it changed the
/// state.
///
/// This one holds a lock meanwhile. It reads the clock under the lock, so that time spent waiting
/// for it cannot make the reading stale.
template <class A, class L>
class LockedCell {
 public:
  constexpr explicit LockedCell(const A& algorithm) : algorithm_{algorithm} {
    prepare(algorithm_, state_);
  }

  template <class C, class Step>
  SLUICE_INLINE auto update(C& clock, Step step) {
    const std::lock_guard guard{lock_};
    return step(algorithm_, state_, read_clock(clock));
  }

  template <class C, class Step>
  SLUICE_INLINE auto inspect(C& clock, Step step) const {
    const std::lock_guard guard{lock_};
    return step(algorithm_, state_, read_clock(clock));
  }

  void reset() {
    typename A::State fresh{};
    const std::lock_guard guard{lock_};
    prepare(algorithm_, fresh);
    state_ = std::move(fresh);
  }

  [[nodiscard]] A algorithm() const {
    const std::lock_guard guard{lock_};
    return algorithm_;
  }

  [[nodiscard]] std::size_t state_bytes() const {
    const std::lock_guard guard{lock_};
    return sizeof(state_) + heap_bytes<A>(state_);
  }

 private:
  SLUICE_NO_UNIQUE_ADDRESS mutable L lock_{};
  typename A::State state_{};
  A algorithm_;
};

}  // namespace sluice::detail
