#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <limits>
#include <memory>
#include <stop_token>
#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/base/explain.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/core/rate_limiter.hpp>
#include <sluice/types/any_duration.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/limiter.hpp>
#include <sluice/types/slips.hpp>
#include <sluice/types/units.hpp>
#include <sluice/waiting/detail/blocking_call.hpp>
#include <sluice/waiting/detail/throttle_state.hpp>
#include <sluice/waiting/detail/waitable.hpp>
#include <sluice/waiting/detail/waiting_call.hpp>
#include <sluice/waiting/wait.hpp>

namespace sluice {
namespace detail {

/// How the asynchronous calls join a Throttle's lines.
struct ThrottleAccess;

}  // namespace detail

/// A limiter that a `Throttle` can wait on: a `RateLimiter`, a `KeyedLimiter`, a `RedisLimiter` or
/// an `AnyLimiter`.
template <class L>
concept WaitableLimiter = detail::holds_or_explain(
    detail::Waitable<L>,
    "sluice: a Throttle waits on a RateLimiter, a KeyedLimiter, a RedisLimiter or an AnyLimiter.");

struct ThrottleOptions {
  /// The most callers that wait at once; on a keyed limiter, for one key. Another is denied with
  /// `Reason::queue_full`, or else the newest of a lower priority is.
  std::size_t max_waiters = std::numeric_limits<std::size_t>::max();
};

template <WaitableLimiter L, class KeyParameters = typename detail::Keying<L>::Parameters>
class Throttle;

/// Makes callers wait for a limiter, by priority and then in turn. On a keyed limiter each call
/// takes the key first, and each key has its own line. Calls straight to the limiter jump the line.
/// A wait on a key may bring its own rule, before the `Wait`.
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

  /// A time on the limiter's clock, or steady time if it has none.
  template <class D>
  using TimePoint =
      std::chrono::time_point<typename detail::ChronoClock<detail::ClockOf<L>>::type, D>;

  explicit Throttle(L& limiter, const Options& options = {})
      : state_{std::make_shared<detail::ThrottleState<L>>(limiter, options.max_waiters)} {}

  explicit Throttle(L&& limiter, const Options& options = {}) : Throttle{limiter, options} {
    static_assert(
        !std::is_same_v<L, L>,
        "sluice: a Throttle refers to its limiter. Give it a named one, not a temporary.");
  }

  /// Only compile errors that say what to do.
  template <class Window = Duration>
  explicit Throttle(detail::NoLimiter mistake, Window = {});
  Throttle(const Throttle&) = delete;  // use a reference or a std::unique_ptr
  Throttle& operator=(const Throttle&) = delete;

  /// Cancels the asynchronous waits that are left.
  ~Throttle() { state_->lines.cancel_all(); }

  /// Waits until `cost` is charged.
  template <detail::WaitCost<L> N = CostOf<A>>
  Decision acquire(KeyView... key, N cost, const Wait& how = {}) {
    return wait<Decision>(Key(key...), cost, detail::NoOwnRule{}, how);
  }

  template <detail::WaitCost<L> N = CostOf<A>, detail::WaitRule<L> Rule>
  Decision acquire(KeyView... key, N cost, const Rule& rule, const Wait& how = {}) {
    return wait<Decision>(Key(key...), cost, rule, how);
  }

  Decision acquire(KeyView... key, const Wait& how = {}) { return acquire(key..., 1, how); }

  /// As `acquire`, for a permit. Settling it wakes the waiters.
  template <detail::WaitCost<L> N = CostOf<A>>
  PermitFor<N> reserve(KeyView... key, N cost, const Wait& how = {}) {
    return wait<PermitFor<N>>(Key(key...), cost, detail::NoOwnRule{}, how);
  }

  template <detail::WaitCost<L> N = CostOf<A>, detail::WaitRule<L> Rule>
  PermitFor<N> reserve(KeyView... key, N cost, const Rule& rule, const Wait& how = {}) {
    return wait<PermitFor<N>>(Key(key...), cost, rule, how);
  }

  Permit<> reserve(KeyView... key, const Wait& how = {}) { return reserve(key..., 1, how); }

  // The same, with the parts of a `Wait` as arguments.

  template <detail::WaitCost<L> N = CostOf<A>, std::convertible_to<std::stop_token> Stop>
  Decision acquire(KeyView... key, N cost, const Stop& stop) {
    return wait<Decision>(Key(key...), cost, detail::NoOwnRule{}, {.stop = stop});
  }

  template <detail::WaitCost<L> N = CostOf<A>, ChronoDuration D>
  Decision acquire_for(KeyView... key, N cost, D timeout, const std::stop_token& stop = {}) {
    return wait<Decision>(Key(key...), cost, detail::NoOwnRule{},
                          {.timeout = timeout, .stop = stop});
  }

  template <detail::WaitCost<L> N = CostOf<A>, class D>
  Decision acquire_until(KeyView... key, N cost, TimePoint<D> deadline,
                         const std::stop_token& stop = {}) {
    return wait<Decision>(Key(key...), cost, detail::NoOwnRule{}, {.stop = stop},
                          deadline.time_since_epoch());
  }

  template <detail::WaitCost<L> N = CostOf<A>, detail::WaitRule<L> Rule,
            std::convertible_to<std::stop_token> Stop>
  Decision acquire(KeyView... key, N cost, const Rule& rule, const Stop& stop) {
    return wait<Decision>(Key(key...), cost, rule, {.stop = stop});
  }

  template <detail::WaitCost<L> N = CostOf<A>, ChronoDuration D, detail::WaitRule<L> Rule>
  Decision acquire_for(KeyView... key, N cost, D timeout, const Rule& rule,
                       const std::stop_token& stop = {}) {
    return wait<Decision>(Key(key...), cost, rule, {.timeout = timeout, .stop = stop});
  }

  template <detail::WaitCost<L> N = CostOf<A>, class D, detail::WaitRule<L> Rule>
  Decision acquire_until(KeyView... key, N cost, TimePoint<D> deadline, const Rule& rule,
                         const std::stop_token& stop = {}) {
    return wait<Decision>(Key(key...), cost, rule, {.stop = stop}, deadline.time_since_epoch());
  }

  template <detail::WaitCost<L> N = CostOf<A>, std::convertible_to<std::stop_token> Stop>
  PermitFor<N> reserve(KeyView... key, N cost, const Stop& stop) {
    return wait<PermitFor<N>>(Key(key...), cost, detail::NoOwnRule{}, {.stop = stop});
  }

  template <detail::WaitCost<L> N = CostOf<A>, ChronoDuration D>
  PermitFor<N> reserve_for(KeyView... key, N cost, D timeout, const std::stop_token& stop = {}) {
    return wait<PermitFor<N>>(Key(key...), cost, detail::NoOwnRule{},
                              {.timeout = timeout, .stop = stop});
  }

  template <detail::WaitCost<L> N = CostOf<A>, class D>
  PermitFor<N> reserve_until(KeyView... key, N cost, TimePoint<D> deadline,
                             const std::stop_token& stop = {}) {
    return wait<PermitFor<N>>(Key(key...), cost, detail::NoOwnRule{}, {.stop = stop},
                              deadline.time_since_epoch());
  }

  template <detail::WaitCost<L> N = CostOf<A>, detail::WaitRule<L> Rule,
            std::convertible_to<std::stop_token> Stop>
  PermitFor<N> reserve(KeyView... key, N cost, const Rule& rule, const Stop& stop) {
    return wait<PermitFor<N>>(Key(key...), cost, rule, {.stop = stop});
  }

  template <detail::WaitCost<L> N = CostOf<A>, ChronoDuration D, detail::WaitRule<L> Rule>
  PermitFor<N> reserve_for(KeyView... key, N cost, D timeout, const Rule& rule,
                           const std::stop_token& stop = {}) {
    return wait<PermitFor<N>>(Key(key...), cost, rule, {.timeout = timeout, .stop = stop});
  }

  template <detail::WaitCost<L> N = CostOf<A>, class D, detail::WaitRule<L> Rule>
  PermitFor<N> reserve_until(KeyView... key, N cost, TimePoint<D> deadline, const Rule& rule,
                             const std::stop_token& stop = {}) {
    return wait<PermitFor<N>>(Key(key...), cost, rule, {.stop = stop}, deadline.time_since_epoch());
  }

  /// Calls the limiter's `reset`, wakes the key's waiters, and returns what the limiter did: a
  /// `bool` or nothing.
  auto reset(KeyView... key) {
    const WakeOnExit wake_line{*state_, state_->hash_of(Key(key...))};
    return state_->limiter.reset(key...);
  }

  /// The same for the limiter's `block_for`.
  template <ChronoDuration D>
  auto block_for(KeyView... key, D length) {
    const WakeOnExit wake_line{*state_, state_->hash_of(Key(key...))};
    return state_->limiter.block_for(key..., length);
  }

  /// Calls the limiter's `reconfigure`, and wakes the waiters.
  template <detail::NewRule<L> Rule = A>
  void reconfigure(const Rule& rule) {
    state_->limiter.reconfigure(rule);
    wake();
  }

  /// Makes the waiters look again, after a change made straight on the limiter.
  void wake() { state_->lines.wake_all(); }

  /// How many callers are waiting, on all keys.
  [[nodiscard]] std::size_t waiting() const { return state_->lines.size(); }

 private:
  friend detail::ThrottleAccess;

  struct WakeOnExit {
    ~WakeOnExit() { state.lines.wake(hash); }
    detail::ThrottleState<L>& state;
    std::size_t hash;
  };

  template <class Result, class N, class Rule>
  Result wait(Key key, N cost, const Rule& rule, const Wait& how, AnyDuration deadline = never) {
    detail::WaitRequest request{std::move(key), detail::to_amount(cost), rule};
    return detail::BlockingCall<L, decltype(request), Result>{*state_, std::move(request), how,
                                                              deadline.get()}
        .wait();
  }

  /// Shared with asynchronous waits, which may end later.
  std::shared_ptr<detail::ThrottleState<L>> state_;
};

template <class L>
Throttle(L&&) -> Throttle<std::remove_reference_t<L>>;

template <class L>
Throttle(L&&, ThrottleOptions) -> Throttle<std::remove_reference_t<L>>;

/// Leads to the compile error that says what to do.
template <class Window = Duration>
Throttle(detail::NoLimiter, Window = {}) -> Throttle<RateLimiter<>>;

}  // namespace sluice
