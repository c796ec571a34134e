#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <sluice/base/compiler.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/concurrency/detail/slot_access.hpp>
#include <sluice/concurrency/detail/slot_timer.hpp>
#include <sluice/concurrency/slot.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>
#include <sluice/waiting/detail/throttle_state.hpp>

namespace sluice::detail {

/// Counts of calls in flight, and the lines in front of them. It lives until its limiter and the
/// last slot are gone. Locks are taken in this order: the lines', a shard's.
///
/// While nobody waits, no call looks at the lines. A waiter that is denied marks the counts as
/// watched, and the first call that then finds the lines empty takes the mark off.
template <class Counts, class Hash>
class ConcurrencyState final : public ReleaseListener {
 public:
  using Key = typename Counts::Key;
  using KeyView = typename Counts::KeyView;
  using Waits = ThrottleState<ConcurrencyState>;

  template <class... Bounds>
  ConcurrencyState(Cost limit, std::size_t max_waiters, std::shared_ptr<const AnyClock> clock,
                   Hash hash, Bounds... bounds)
      : limit_{checked(limit)},
        clock_{std::move(clock)},
        hash_{std::move(hash)},
        waits_{std::make_shared<Waits>(*this, max_waiters)},
        counts_{*this, bounds...} {}

  /// Before the first call.
  void adapt(const Adaptive& bounds) {
    Range<Cost>{"Adaptive's min", 1, Rate::max_limit}.require(bounds.min);
    Range<Cost>{"Adaptive's max", bounds.min, Rate::max_limit}.require(bounds.max);
    timer_ = std::make_unique<SlotTimer>(bounds, *clock_, limit_);
    counts_.time_slots(*timer_);
  }

  /// For the limiter's destructor. It cancels the waits that are left.
  void close() noexcept {
    waits_->lines.cancel_all();
    waits_->lines.if_empty([&] {
      is_closed_ = true;
      kept_for_slots_ = shared_from_this();
      counts_.watch();
    });
    stop_watching_if_idle();
  }

  [[nodiscard]] Cost limit() const noexcept { return limit_.load(std::memory_order_relaxed); }

  void reconfigure(Cost limit) {
    timer_ ? timer_->set_limit(checked(limit))
           : limit_.store(checked(limit), std::memory_order_relaxed);
    waits_->lines.wake_all();
  }

  /// It does not jump a line.
  Slot try_enter(KeyView key, Cost units) {
    const std::size_t hash = hash_of(key);
    Slot slot = would_jump_line(hash, key, units)
                    ? SlotAccess::empty(behind_line(units))
                    : counts_.take(hash, key, units, limit_for(units));
    note_if_denied(slot);
    return slot;
  }

  [[nodiscard]] Decision peek(KeyView key, Cost units) {
    const std::size_t hash = hash_of(key);
    return would_jump_line(hash, key, units) ? behind_line(units) : preview(hash, key, units);
  }

  /// A waiter's attempt. The second try finds what was released before the counts were watched.
  Slot attempt(std::size_t hash, KeyView key, Cost units) {
    Slot slot = counts_.take(hash, key, units, limit_for(units));
    if (!slot.decision().can_retry()) return slot;
    counts_.watch();
    slot = counts_.take(hash, key, units, limit_for(units));
    note_if_denied(slot);
    return slot;
  }

  [[nodiscard]] Decision preview(std::size_t hash, KeyView key, Cost units) const {
    return counts_.peek(hash, key, units, limit_for(units));
  }

  [[nodiscard]] Cost in_flight(KeyView key) const { return counts_.in_flight(hash_of(key), key); }

  /// Null for a fixed limit.
  [[nodiscard]] SlotTimer* timer() const noexcept { return timer_.get(); }
  [[nodiscard]] Counts& counts() noexcept { return counts_; }
  [[nodiscard]] const std::shared_ptr<Waits>& waits() const noexcept { return waits_; }
  [[nodiscard]] const AnyClock& clock() const noexcept { return *clock_; }
  [[nodiscard]] Hash hash_function() const { return hash_; }

 private:
  static Cost checked(Cost limit) {
    Range<Cost>{"the limit", 1, Rate::max_limit}.require(limit);
    return limit;
  }

  /// A call that is too large only for an adaptive limit's present size goes when it is alone.
  [[nodiscard]] Cost limit_for(Cost units) const noexcept {
    return timer_ ? std::max(limit(), std::min(units, timer_->most())) : limit();
  }

  void note_if_denied(const Slot& slot) noexcept {
    if (timer_ && slot.decision().can_retry()) timer_->note_denial();
  }

  [[nodiscard]] std::size_t hash_of(KeyView key) const {
    return static_cast<std::size_t>(waits_->hasher(key));
  }

  bool would_jump_line(std::size_t hash, KeyView key, Cost units) {
    if (units <= 0 || !counts_.is_watched()) return false;
    if (waits_->lines.has_waiters(hash, key, Priority::low)) return true;
    stop_watching_if_idle();
    return false;
  }

  /// Whatever is free is spoken for.
  [[nodiscard]] Decision behind_line(Cost units) const noexcept {
    const Cost present_limit = limit_for(units);
    return judge_slot(units, present_limit, present_limit);
  }

  void on_release(std::optional<std::size_t> hash) noexcept override {
    if (hash) {
      waits_->lines.offer_room();
      waits_->lines.wake(*hash);
    } else {
      waits_->lines.wake_all();
    }
    stop_watching_if_idle();
  }

  /// Every caller holds a reference of its own, so dropping one here destroys nothing.
  void stop_watching_if_idle() noexcept {
    waits_->lines.if_empty([&] {
      if (!is_closed_) {
        counts_.unwatch();
      } else if (counts_.is_empty()) {
        kept_for_slots_.reset();
      }
    });
  }

  std::atomic<Cost> limit_;
  std::shared_ptr<const AnyClock> clock_;
  SLUICE_NO_UNIQUE_ADDRESS Hash hash_;
  std::shared_ptr<Waits> waits_;
  bool is_closed_ = false;  // the lines' lock guards this and the next
  std::shared_ptr<ReleaseListener> kept_for_slots_;
  std::unique_ptr<SlotTimer> timer_;
  Counts counts_;
};

}  // namespace sluice::detail
