#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/concurrency/detail/slot_access.hpp>
#include <sluice/concurrency/detail/slot_wait.hpp>
#include <sluice/concurrency/slot.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/limiter.hpp>
#include <sluice/types/units.hpp>

#if SLUICE_HAS_THROTTLE
#include <stop_token>

#include <sluice/waiting/detail/blocking_call.hpp>
#include <sluice/waiting/wait.hpp>
#endif

namespace sluice::detail {

/// How the asynchronous calls join a concurrency limiter's lines, and a policy reaches its timer.
struct ConcurrencyAccess {
  template <class L>
  static auto state_of(L& limiter) noexcept -> decltype(*limiter.state_) {
    return *limiter.state_;
  }

  template <class L>
  using StateOf = std::remove_reference_t<decltype(state_of(std::declval<L&>()))>;
};

template <class L>
concept CountsInFlight = requires(L& limiter) {
  ConcurrencyAccess::state_of(limiter);
};

/// The public calls of both concurrency limiters. `KeyView` is a pack, as in `LimiterCalls`.
template <class State, class... KeyView>
class ConcurrencyCalls {
 public:
  using KeyParameters = std::tuple<KeyView...>;

  ConcurrencyCalls(const ConcurrencyCalls&) = delete;  // use a reference or a std::unique_ptr
  ConcurrencyCalls& operator=(const ConcurrencyCalls&) = delete;

  /// Takes all of `units` or nothing, at once. It is denied while others wait for the same key.
  template <WholeNumber N = Cost>
  SLUICE_INLINE Slot try_enter(KeyView... key, N units = 1) {
    const auto slow_path = [&] { return enter_at_once(to_cost(units), key...); };
    return enter_quickly_or(to_cost(units), slow_path);
  }

  /// Takes a slot, and charges `cost` to `rate`, or does neither. The decision is the rate's,
  /// unless there was no slot. Other calls can meet the slot while the rate is asked.
  template <DecidingLimiter L, WholeNumber C = Cost, WholeNumber N = Cost>
  Slot try_enter_with(KeyView... key, L&& rate, C cost = 1, N units = 1) {
    Slot slot = try_enter(key..., units);
    if (!slot) return slot;
    const Decision decision = rate.try_acquire(to_cost(cost));
    return SlotAccess::with_decision(std::move(slot), decision);
  }

#if SLUICE_HAS_THROTTLE
  /// Waits for `units`, by priority and then in turn.
  template <WholeNumber N = Cost>
  SLUICE_INLINE Slot enter(KeyView... key, N units = 1, const Wait& how = {}) {
    const auto slow_path = [&] { return wait(to_cost(units), how, key...); };
    return how.stop.stop_requested() ? slow_path() : enter_quickly_or(to_cost(units), slow_path);
  }

  Slot enter(KeyView... key, const Wait& how) {
    return enter(key..., 1, how);
  }

  // The same, with the parts of a `Wait` as arguments.

  template <WholeNumber N, std::convertible_to<std::stop_token> Stop>
  SLUICE_INLINE Slot enter(KeyView... key, N units, Stop stop) {
    return enter(key..., units, Wait{.stop = std::move(stop)});
  }

  template <std::convertible_to<std::stop_token> Stop>
  Slot enter(KeyView... key, Stop stop) {
    return enter(key..., 1, std::move(stop));
  }

  template <WholeNumber N, ChronoDuration D>
  SLUICE_INLINE Slot enter_for(KeyView... key, N units, D timeout,
                               const std::stop_token& stop = {}) {
    return enter(key..., units, Wait{.timeout = timeout, .stop = stop});
  }

  template <ChronoDuration D>
  Slot enter_for(KeyView... key, D timeout, const std::stop_token& stop = {}) {
    return enter_for(key..., 1, timeout, stop);
  }
#endif

  /// The verdict that `try_enter` would give. It takes nothing.
  template <WholeNumber N = Cost>
  Decision peek(KeyView... key, N units = 1) const {
    return state_->peek(view_of(key...), to_cost(units));
  }

  /// The units that slots hold now. After the limit was lowered, they can be above it.
  [[nodiscard]] Cost in_flight(KeyView... key) const {
    return state_->in_flight(view_of(key...));
  }

  [[nodiscard]] Cost limit() const noexcept {
    return state_->limit();
  }

  /// Changes the limit. A lower one ends nobody's call: new calls fit once enough have ended. A
  /// waiter for more units than the new limit gets `Reason::invalid_cost` when its turn comes. An
  /// adaptive limit goes on from there.
  template <WholeNumber N>
  void reconfigure(N new_limit) {
    state_->reconfigure(to_cost(new_limit));
  }

  /// How many callers are waiting, on all keys.
  [[nodiscard]] std::size_t waiting() const {
    return state_->waits()->lines.size();
  }

 protected:
  template <class... Arguments>
  explicit ConcurrencyCalls(std::in_place_t /*tag*/, Arguments... arguments)
      : state_{std::make_shared<State>(std::move(arguments)...)} {}

  ~ConcurrencyCalls() {
    state_->close();
  }

  std::shared_ptr<State> state_;

 private:
  friend ConcurrencyAccess;

  /// Without keys, the one empty key.
  static std::tuple_element_t<0, std::tuple<KeyView..., std::monostate>> view_of(
      KeyView... key) noexcept {
    return {key...};
  }

  template <class SlowPath>
  SLUICE_INLINE Slot enter_quickly_or(Cost units, SlowPath slow_path) {
    if constexpr (sizeof...(KeyView) == 0) {
      auto& counter = state_->counts();
      const Cost present_limit = state_->limit();
      if (const Cost held = counter.take_if_unwatched(units, present_limit); held != 0) [[likely]] {
        return counter.slot_of(units, held, present_limit);
      }
    }
    return slow_path();
  }

  SLUICE_NOINLINE Slot enter_at_once(Cost units, KeyView... key) {
    return state_->try_enter(view_of(key...), units);
  }

#if SLUICE_HAS_THROTTLE
  SLUICE_NOINLINE Slot wait(Cost units, const Wait& how, KeyView... key) {
    if (!how.stop.stop_requested()) {
      if (Slot slot = enter_at_once(units, key...)) return slot;
    }
    using Key = typename State::Key;
    return BlockingCall<State, SlotRequest<Key>, Slot>{*state_->waits(), {Key(key...), units}, how}
        .wait();
  }
#endif
};

}  // namespace sluice::detail
