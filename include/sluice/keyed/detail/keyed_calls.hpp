#pragma once

#include <array>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/core/detail/limiter_calls.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The calls of a keyed limiter: those of `LimiterCalls`, and the same with a rule of the call's
/// own, last. A key's usage carries over when its rule changes, and a call that brings none uses
/// the limiter's.
template <class S, class A, class KeyView>
class KeyedCalls : public LimiterCalls<S, A, KeyView> {
  using CallsWithoutRule = LimiterCalls<S, A, KeyView>;

  static constexpr bool takes_rules = AdjustableAlgorithm<A>;

 public:
  template <class D>
  using TimeOnClock = typename CallsWithoutRule::template TimeOnClock<D>;

  using CallsWithoutRule::allow;
  using CallsWithoutRule::allow_at;
  using CallsWithoutRule::allow_n;
  using CallsWithoutRule::allow_n_at;
  using CallsWithoutRule::charge;
  using CallsWithoutRule::peek;
  using CallsWithoutRule::peek_each;
  using CallsWithoutRule::remaining;
  using CallsWithoutRule::try_acquire;
  using CallsWithoutRule::try_acquire_up_to;
  using CallsWithoutRule::try_reserve;
  using CallsWithoutRule::used;
  using CallsWithoutRule::used_each;

  [[nodiscard]] bool allow(KeyView key, const A& rule) requires takes_rules {
    return allow_n(key, 1, rule);
  }

  template <CostFor<A> N = CostOf<A>>
  [[nodiscard]] bool allow_n(KeyView key, N cost, const A& rule) requires takes_rules {
    return this->admit(Admit<AmountOf<N>>{to_amount(cost)}, &rule, key);
  }

  template <class D>
  [[nodiscard]] bool allow_at(KeyView key, TimeOnClock<D> time,
                              const A& rule) requires takes_rules {
    return allow_n_at(key, 1, time, rule);
  }

  template <CostFor<A> N = CostOf<A>, class D>
  [[nodiscard]] bool allow_n_at(KeyView key, N cost, TimeOnClock<D> time,
                                const A& rule) requires takes_rules {
    return this->admit(
        AdmitAt<AmountOf<N>>{{to_amount(cost)}, to_duration(time.time_since_epoch())}, &rule, key);
  }

  template <CostFor<A> N = CostOf<A>>
  Decision try_acquire(KeyView key, N cost, const A& rule) requires takes_rules {
    return this->acquire(to_amount(cost), &rule, key);
  }

  template <WholeNumber N>
  [[nodiscard]] Cost try_acquire_up_to(KeyView key, N cost, const A& rule) requires takes_rules {
    return this->acquire_up_to(to_cost(cost), &rule, key);
  }

  template <CostFor<A> N = CostOf<A>>
  PermitFor<N> try_reserve(KeyView key, N cost, const A& rule) requires takes_rules {
    return this->reserve(to_amount(cost), &rule, key);
  }

  template <CostFor<A> N = CostOf<A>>
  bool charge(KeyView key, N cost, const A& rule) requires takes_rules {
    return this->overdraw(to_amount(cost), &rule, key);
  }

  template <CostFor<A> N = CostOf<A>>
  Decision peek(KeyView key, N cost, const A& rule) const requires takes_rules {
    return this->preview(to_amount(cost), &rule, key);
  }

  [[nodiscard]] std::array<Decision, limit_count<A>> peek_each(
      KeyView key, const A& rule) const requires takes_rules {
    return this->store_.run(PeekEach<limit_count<A>>{}, &rule, key);
  }

  [[nodiscard]] std::array<Cost, limit_count<A>> used_each(
      KeyView key, const A& rule) const requires takes_rules {
    return this->store_.run(UsedEach<limit_count<A>>{}, &rule, key);
  }

  [[nodiscard]] Cost remaining(KeyView key, const A& rule) const requires takes_rules {
    return this->store_.run(read_remaining, &rule, key).remaining;
  }

  [[nodiscard]] Cost used(KeyView key, const A& rule) const requires takes_rules {
    return this->store_.run(read_used, &rule, key).used;
  }

 protected:
  using CallsWithoutRule::CallsWithoutRule;
};

}  // namespace sluice::detail
