#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <utility>

#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/account.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// A cell holds a rule with its state, and runs a step on them as if no other thread existed.
///
/// This one holds a lock meanwhile. It reads the clock under the lock, so that time spent waiting
/// for it cannot make the reading stale.
template <class A, class L>
class LockedCell {
 public:
  static constexpr bool can_overdraw = true;
  static constexpr Cost usage_ceiling = max_usage;

  constexpr explicit LockedCell(const A& algorithm) : algorithm_{algorithm} {
    prepare(algorithm_, state_);
  }

  template <class C, class Step>
  SLUICE_INLINE bool update(C& clock, Step step) {
    const std::lock_guard guard{lock_};
    const Duration reading = read_clock(clock);
    counters_.see(reading);
    if constexpr (!EditsNotes<Step>) {
      if (reading > noted_until_) [[likely]] {
        return step(algorithm_, state_, reading, {});
      }
    }
    return update_with_notes(reading, step);
  }

  template <class C, class Step>
  SLUICE_INLINE auto inspect(C& clock, Step step) const {
    const std::lock_guard guard{lock_};
    const Moment moment = counters_.judge(read_clock(clock));
    return step(algorithm_, state_, moment.now, moment.hindrance(notes_.blocked_until));
  }

  template <class C>
  void reconfigure(C& clock, const A& algorithm) {
    const std::lock_guard guard{lock_};
    if (algorithm == algorithm_) return;
    const Moment moment = counters_.for_new_rule(counters_.judge(read_clock(clock)));
    Account<A>{algorithm, state_, notes_, counters_, moment}.adopt(algorithm_);
    noted_until_ = std::max(noted_until_, moment.now);
    algorithm_ = algorithm;
    prepare(algorithm_, state_);
  }

  void reset() {
    typename A::State fresh{};
    const std::lock_guard guard{lock_};
    prepare(algorithm_, fresh);
    state_ = std::move(fresh);
    notes_ = {};
    counters_.forget_times();
    noted_until_ = Duration::min();
  }

  [[nodiscard]] A rule() const {
    const std::lock_guard guard{lock_};
    return algorithm_;
  }

  [[nodiscard]] std::size_t state_bytes() const {
    const std::lock_guard guard{lock_};
    return sizeof(state_) + heap_bytes<A>(state_) + notes_.heap_bytes();
  }

 private:
  template <class Step>
  SLUICE_NOINLINE bool update_with_notes(Duration reading, Step step) {
    const bool result =
        Account<A>{algorithm_, state_, notes_, counters_, counters_.judge(reading)}.run(step);
    noted_until_ =
        notes_.has_permits() ? never : std::max(notes_.blocked_until, counters_.earliest_time);
    return result;
  }

  SLUICE_NO_UNIQUE_ADDRESS mutable L lock_{};
  typename A::State state_{};
  Duration noted_until_ = Duration::min();  // a later reading can ignore the notes and the counters
  Counters counters_;
  A algorithm_;
  Notes<A> notes_;
};

}  // namespace sluice::detail
