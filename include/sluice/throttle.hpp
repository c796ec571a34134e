#pragma once

#include <chrono>
#include <cstddef>
#include <limits>
#include <memory>
#include <stop_token>
#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/clock/clock.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/explain.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/waiting/blocking_call.hpp>
#include <sluice/detail/waiting/waiting_call.hpp>
#include <sluice/permit.hpp>
#include <sluice/units.hpp>

namespace sluice {
namespace detail {

/// How the asynchronous calls join a Throttle's lines.
struct ThrottleAccess;

}  // namespace detail

/// A limiter that a `Throttle` can wait on: a `RateLimiter` or a `KeyedLimiter`.
template <class L>
concept WaitableLimiter = detail::or_say(
    detail::Waitable<L>, "sluice: a Throttle waits on a RateLimiter or a KeyedLimiter.");

struct ThrottleOptions {
  /// The most callers that wait at once; on a keyed limiter, for one key. Another is denied with
  /// `Reason::queue_full`.
  std::size_t max_waiters = std::numeric_limits<std::size_t>::max();
};

template <WaitableLimiter L, class KeyParameters = typename detail::Keying<L>::Parameters>
class Throttle;

/// Makes callers wait for a limiter, first come first served. On a keyed limiter each call takes
/// the key first, and each key has its own line. Calls straight to the limiter jump the line.
///
/// A waiter sleeps on the limiter's clock until its cost fits. One that is cancelled or times out
/// is not charged, and a wait that cannot end in time returns at once. The limiter must outlive the
/// Throttle, and the Throttle its blocked callers and its open permits.
template <WaitableLimiter L, class... KeyView>
class Throttle<L, std::tuple<KeyView...>> {
  using A = typename L::Algorithm;
  using Key = typename detail::Keying<L>::Key;

 public:
  using Options = ThrottleOptions;

  /// A time on the limiter's clock.
  template <class D>
  using TimePoint =
      std::chrono::time_point<typename detail::ChronoClock<detail::ClockOf<L>>::type, D>;

  explicit Throttle(L& limiter, const Options& options = {})
      : limiter_{&limiter},
        lines_{std::make_shared<detail::LinesFor<L>>(
            limiter.clock(), detail::Keying<L>::hash(limiter), options.max_waiters)} {}

  explicit Throttle(L&& limiter, const Options& options = {}) : Throttle{limiter, options} {
    static_assert(
        !std::is_same_v<L, L>,
        "sluice: a Throttle refers to its limiter. Give it a named one, not a temporary.");
  }

  Throttle(const Throttle&) = delete;
  Throttle& operator=(const Throttle&) = delete;

  /// Cancels the asynchronous waits that are left.
  ~Throttle() { lines_->cancel_all(); }

  /// Waits until `cost` is charged.
  template <CostFor<A> N = CostOf<A>>
  Decision acquire(KeyView... key, N cost, std::stop_token stop = {}) {
    return wait<Decision>(Key(key...), cost, never, std::move(stop));
  }

  Decision acquire(KeyView... key) { return acquire(key..., 1); }

  template <CostFor<A> N = CostOf<A>, ChronoDuration D>
  Decision acquire_for(KeyView... key, N cost, D timeout, std::stop_token stop = {}) {
    return wait<Decision>(Key(key...), cost, deadline_of(timeout), std::move(stop));
  }

  template <CostFor<A> N = CostOf<A>, class D>
  Decision acquire_until(KeyView... key, N cost, TimePoint<D> deadline, std::stop_token stop = {}) {
    return wait<Decision>(Key(key...), cost, deadline_of(deadline), std::move(stop));
  }

  /// As `acquire`, for a permit. Settling it wakes the waiters.
  template <CostFor<A> N = CostOf<A>>
  PermitFor<N> reserve(KeyView... key, N cost, std::stop_token stop = {}) {
    return wait<PermitFor<N>>(Key(key...), cost, never, std::move(stop));
  }

  Permit<> reserve(KeyView... key) { return reserve(key..., 1); }

  template <CostFor<A> N = CostOf<A>, ChronoDuration D>
  PermitFor<N> reserve_for(KeyView... key, N cost, D timeout, std::stop_token stop = {}) {
    return wait<PermitFor<N>>(Key(key...), cost, deadline_of(timeout), std::move(stop));
  }

  template <CostFor<A> N = CostOf<A>, class D>
  PermitFor<N> reserve_until(KeyView... key, N cost, TimePoint<D> deadline,
                             std::stop_token stop = {}) {
    return wait<PermitFor<N>>(Key(key...), cost, deadline_of(deadline), std::move(stop));
  }

  /// The limiter's `reset`, which here also wakes the waiters. So do the next two.
  void reset(KeyView... key) {
    limiter_->reset(key...);
    lines_->wake(Key(key...));
  }

  void reconfigure(const A& rule) {
    limiter_->reconfigure(rule);
    wake();
  }

  template <ChronoDuration D>
  std::conditional_t<detail::HasKeys<L>, bool, void> block_for(KeyView... key, D length) {
    if constexpr (detail::HasKeys<L>) {
      const bool is_recorded = limiter_->block_for(key..., length);
      lines_->wake(Key(key...));
      return is_recorded;
    } else {
      limiter_->block_for(length);
      wake();
    }
  }

  /// Makes the waiters look again, after a change made straight on the limiter.
  void wake() { lines_->wake_all(); }

  /// How many callers are waiting, on all keys.
  [[nodiscard]] std::size_t waiting() const { return lines_->size(); }

 private:
  friend detail::ThrottleAccess;

  template <ChronoDuration D>
  [[nodiscard]] Duration deadline_of(D timeout) const {
    const Duration length = detail::to_duration(timeout);
    return length == never ? never : detail::saturating_add(lines_->now(), length);
  }

  template <class D>
  [[nodiscard]] static Duration deadline_of(TimePoint<D> deadline) noexcept {
    return detail::to_duration(deadline.time_since_epoch());
  }

  template <class Result, class N>
  Result wait(Key key, N cost, Duration deadline, std::stop_token stop) {
    return detail::BlockingCall<L, detail::AmountOf<N>, Result>{
        {*limiter_, *lines_, std::move(key), detail::to_amount(cost), deadline}, std::move(stop)}
        .wait();
  }

  L* limiter_;
  /// Shared with asynchronous waits, which may end later.
  std::shared_ptr<detail::LinesFor<L>> lines_;
};

template <class L>
Throttle(L&&) -> Throttle<std::remove_reference_t<L>>;

template <class L>
Throttle(L&&, ThrottleOptions) -> Throttle<std::remove_reference_t<L>>;

}  // namespace sluice
