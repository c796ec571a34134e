#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/core/detail/capabilities.hpp>
#include <sluice/core/detail/open_permit.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/core/detail/store.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The public calls that all limiters share. Each names an operation and hands it to the store.
///
/// `KeyView` is a pack of no type on a limiter of one limit. On a keyed limiter it is one type, so
/// that each call takes the key first.
template <class S, class A, class... KeyView>
class LimiterCalls {
  static constexpr bool has_keys = sizeof...(KeyView) != 0;
  static constexpr bool never_throws = S::never_throws;

  /// Whether a change was recorded. Without keys it always is, so nothing is returned.
  using IsRecorded = std::conditional_t<has_keys, bool, void>;

 public:
  using Algorithm = A;

  /// A time on the limiter's clock.
  template <class D>
  using TimeOnClock = std::chrono::time_point<typename ChronoClock<typename S::Clock>::type, D>;

  LimiterCalls(const LimiterCalls&) = delete;
  LimiterCalls& operator=(const LimiterCalls&) = delete;

  /// Charges 1 if it fits.
  [[nodiscard]] bool allow(KeyView... key) noexcept(never_throws) { return allow_n(key..., 1); }

  /// Charges all of `cost` or nothing. The fast path: it computes only the verdict.
  template <CostFor<A> N = CostOf<A>>
  [[nodiscard]] SLUICE_INLINE bool allow_n(KeyView... key, N cost) noexcept(never_throws) {
    return admit(Admit<AmountOf<N>>{to_amount(cost)}, nullptr, key...);
  }

  /// As `allow` and `allow_n`, at the caller's own time. No clock is read. A time before an earlier
  /// call's grants nothing extra, and never moves the usage back.
  template <class D>
  [[nodiscard]] SLUICE_INLINE bool allow_at(KeyView... key,
                                            TimeOnClock<D> time) noexcept(never_throws) {
    return allow_n_at(key..., 1, time);
  }

  template <CostFor<A> N = CostOf<A>, class D>
  [[nodiscard]] SLUICE_INLINE bool allow_n_at(KeyView... key, N cost,
                                              TimeOnClock<D> time) noexcept(never_throws) {
    return admit(AdmitAt<AmountOf<N>>{{to_amount(cost)}, to_duration(time.time_since_epoch())},
                 nullptr, key...);
  }

  /// As `allow_n`, and says why, what is left, and when to retry.
  template <CostFor<A> N = CostOf<A>>
  SLUICE_INLINE Decision try_acquire(KeyView... key, N cost) noexcept(never_throws) {
    return acquire(to_amount(cost), nullptr, key...);
  }

  SLUICE_INLINE Decision try_acquire(KeyView... key) noexcept(never_throws) {
    return try_acquire(key..., 1);
  }

  /// Charges as much of `cost` as fits now, and returns that.
  template <WholeNumber N>
  [[nodiscard]] Cost try_acquire_up_to(KeyView... key, N cost) noexcept(never_throws) {
    return acquire_up_to(to_cost(cost), nullptr, key...);
  }

  /// As `try_acquire`, for a charge that can be corrected later. The permit owns its key.
  template <CostFor<A> N = CostOf<A>>
  PermitFor<N> try_reserve(KeyView... key, N cost) {
    return reserve(to_amount(cost), nullptr, key...);
  }

  Permit<> try_reserve(KeyView... key) { return try_reserve(key..., 1); }

  /// Counts a cost that was spent anyway, even past the limit. A negative cost changes nothing.
  template <CostFor<A> N = CostOf<A>>
  IsRecorded charge(KeyView... key, N cost) noexcept(never_throws) {
    return static_cast<IsRecorded>(overdraw(to_amount(cost), nullptr, key...));
  }

  /// Denies every cost above 0 with `Reason::blocked` for this long. It never shortens a block.
  template <ChronoDuration D>
  IsRecorded block_for(KeyView... key, D length) noexcept(never_throws) {
    const Block block{{}, to_duration(length)};
    return static_cast<IsRecorded>(block.length.count() <= 0 ||
                                   store_.run(block, nullptr, key...) == Change::recorded);
  }

  /// The `allowed` and `retry_after` that `try_acquire` would give. It charges nothing, so the
  /// other fields show the state as it is.
  template <CostFor<A> N = CostOf<A>>
  Decision peek(KeyView... key, N cost) const noexcept(never_throws) {
    return preview(to_amount(cost), nullptr, key...);
  }

  Decision peek(KeyView... key) const noexcept(never_throws) { return peek(key..., 1); }

  /// What a `peek` with a cost of 0 would say of each limit of an `AllOf`, were it alone.
  [[nodiscard]] std::array<Decision, limit_count<A>> peek_each(KeyView... key) const
      noexcept(never_throws) {
    return store_.run(PeekEach<limit_count<A>>{}, nullptr, key...);
  }

  /// What counts under each limit of an `AllOf`, during a block too.
  [[nodiscard]] std::array<Cost, limit_count<A>> used_each(KeyView... key) const
      noexcept(never_throws) {
    return store_.run(UsedEach<limit_count<A>>{}, nullptr, key...);
  }

  /// The largest cost that would be admitted now. Under `AllOf` this and `used` speak of one cost
  /// for all limits; where their units differ, use `peek_each` and `used_each`.
  [[nodiscard]] Cost remaining(KeyView... key) const noexcept(never_throws) {
    return store_.run(read_remaining, nullptr, key...).remaining;
  }

  /// The cost that counts now.
  [[nodiscard]] Cost used(KeyView... key) const noexcept(never_throws) {
    return store_.run(read_used, nullptr, key...).used;
  }

  /// Changes the limiter's rule. What counts now still counts, and then expires or refills by the
  /// new rule. A key whose last call brought a rule of its own keeps that.
  void reconfigure(const A& rule) requires AdjustableAlgorithm<A> { store_.reconfigure(rule); }

  [[nodiscard]] A rule() const { return store_.rule(); }

 protected:
  template <class... Arguments>
  constexpr explicit LimiterCalls(std::in_place_t /*tag*/, Arguments&&... arguments)
      : store_{std::forward<Arguments>(arguments)...} {
    static_assert(Store<S, KeyView...>);
  }

  ~LimiterCalls() = default;

  /// Mutable, because a call that only reads still takes the store's lock.
  mutable S store_;

  template <class View>
  using Owned = std::conditional_t<std::same_as<View, std::string_view>, std::string,
                                   std::remove_cvref_t<View>>;

  template <class Operation>
  SLUICE_INLINE bool admit(const Operation& operation, const A* rule, KeyView... key) {
    if (sign_of(operation.amount) <= 0) return sign_of(operation.amount) == 0;
    return store_.run(operation, rule, key...) == Verdict::admitted;
  }

  template <class Amount>
  Decision preview(const Amount& amount, const A* rule, KeyView... key) const {
    return store_.run(Peek<Amount>{amount}, rule, key...);
  }

  template <class Amount>
  SLUICE_INLINE Decision acquire(const Amount& amount, const A* rule, KeyView... key) {
    if (sign_of(amount) <= 0) return preview(amount, rule, key...);
    return store_.run(Acquire<Amount>{amount}, rule, key...);
  }

  Cost acquire_up_to(Cost cost, const A* rule, KeyView... key) {
    return cost <= 0 ? 0 : store_.run(AcquireUpTo{cost}, rule, key...).cost;
  }

  template <class Amount>
  bool overdraw(const Amount& amount, const A* rule, KeyView... key) {
    if constexpr (needs_charge<A>()) {
      const Charge<Amount> operation{{}, amount, S::usage_ceiling};
      return sign_of(amount) <= 0 || store_.run(operation, rule, key...) == Change::recorded;
    } else {
      return false;
    }
  }

  /// A permit is allocated before its charge, so that a failure charges nothing. It keeps the
  /// call's rule for a key that has expired by the time that it owes more.
  template <class Amount>
  auto open_permit(const Amount& amount, const A* rule, KeyView... key) {
    auto run = [store = &store_, own = rule != nullptr ? std::optional<A>{*rule} : std::nullopt,
                ... owned = Owned<KeyView>(key)](const auto& operation, auto... done) {
      if constexpr (sizeof...(done) == 0) {
        return store->run(operation, own ? &*own : nullptr, owned...);
      } else if constexpr (AsyncStore<S>) {
        store->run_async(operation, own ? &*own : nullptr, owned..., std::move(done)...);
      }
    };
    using Open = OpenPermit<Amount, limit_count<A>, decltype(run), AsyncStore<S>>;
    return std::make_unique<Open>(amount, std::move(run));
  }

  template <class Amount>
  Permit<Amount> reserve(const Amount& amount, const A* rule, KeyView... key) {
    if constexpr (needs_refund<A>()) {
      auto permit = open_permit(amount, rule, key...);
      if (sign_of(amount) <= 0) {
        // Nothing is charged now. What is owed later goes to whichever limiter has answered.
        const Decision decision = preview(amount, rule, key...);
        if (decision.reason == Reason::store_unavailable) permit->hold({.is_from_fallback = true});
        return {decision, std::move(permit)};
      }
      const auto reserved = store_.run(Reserve<Amount, limit_count<A>>{amount}, rule, key...);
      if (reserved.decision) permit->hold(reserved.receipt);
      return {reserved.decision, std::move(permit)};
    } else {
      return {};
    }
  }
};

}  // namespace sluice::detail
