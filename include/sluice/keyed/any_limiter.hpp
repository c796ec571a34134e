#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/base/explain.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/keyed/detail/erased_arguments.hpp>
#include <sluice/keyed/detail/erased_limiter.hpp>
#include <sluice/keyed/detail/limiter_adapter.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/limiter.hpp>
#include <sluice/types/units.hpp>

namespace sluice {
namespace detail {

template <class L>
concept StringKeyed =
    holds_or_explain(DecidesFor<L, std::string>,
                     "sluice: an AnyLimiter needs a limiter with string keys, which has at "
                     "least Decision try_acquire(key, Cost).");

}  // namespace detail

/// A handle to any limiter with string keys, chosen at run time. Copies share that limiter, and
/// keep it alive; a permit does not. The calls are those of a `KeyedLimiter`.
///
/// A cost is an integer, or under `AllOf` a list. A rule is a built-in algorithm, an
/// `AnyAlgorithm`, an `AllOf` of those, or a bare `Rate` for the limiter's own algorithm. A call,
/// a list or a rule that the limiter cannot take is refused, as a bad rule is.
class AnyLimiter {
  using AnyCost = detail::CostArgument;
  using AnyRule = detail::RuleArgument;

 public:
  using Key = std::string;
  using KeyView = std::string_view;
  using Algorithm = AnyAlgorithm;

  /// Refuses a null pointer.
  template <detail::StringKeyed L>
  AnyLimiter(std::shared_ptr<L> limiter) {
    if (limiter == nullptr) detail::refuse("an AnyLimiter needs a limiter, not a null pointer");
    limiter_ = std::make_shared<detail::LimiterAdapter<L>>(std::move(limiter));
  }

  // There is no move, so no handle is ever left without a limiter.
  AnyLimiter(const AnyLimiter&) = default;
  AnyLimiter& operator=(const AnyLimiter&) = default;
  ~AnyLimiter() = default;

  [[nodiscard]] bool allow(KeyView key, AnyRule rule = {}) const { return allow_n(key, 1, rule); }

  [[nodiscard]] bool allow_n(KeyView key, const AnyCost& cost, AnyRule rule = {}) const {
    return limiter_->allow_n(key, cost, rule);
  }

  Decision try_acquire(KeyView key, const AnyCost& cost = 1, AnyRule rule = {}) const {
    return limiter_->try_acquire(key, cost, rule);
  }

  template <WholeNumber N>
  [[nodiscard]] Cost try_acquire_up_to(KeyView key, N cost, AnyRule rule = {}) const {
    return limiter_->try_acquire_up_to(key, detail::to_cost(cost), rule);
  }

  template <class N = Cost>
  PermitFor<N> try_reserve(KeyView key, N cost = 1, AnyRule rule = {}) const
      requires(WholeNumber<N> || detail::is_cost_list<N>) {
    PermitFor<N> permit;
    limiter_->try_reserve(key, cost, rule, &permit);
    return permit;
  }

  /// For a list in braces, whose length decides the type of the permit.
  template <std::size_t count>
  Permit<Costs<count>> try_reserve(KeyView key, const Cost (&costs)[count],
                                   AnyRule rule = {}) const {
    Costs<count> list;
    for (std::size_t index = 0; index < count; ++index) {
      list[index] = costs[index];
    }
    return try_reserve(key, list, rule);
  }

  /// The callback forms of a `RedisLimiter`. A limiter that lacks them is asked in the usual way,
  /// and `done` runs inside the call.
  template <std::invocable<Decision> Done>
  void try_acquire_async(KeyView key, const AnyCost& cost, Done done) const {
    try_acquire_async(key, cost, {}, std::move(done));
  }

  template <std::invocable<Decision> Done>
  void try_acquire_async(KeyView key, const AnyCost& cost, AnyRule rule, Done done) const {
    limiter_->try_acquire_async(key, cost, rule, detail::Callback<Decision>{std::move(done)});
  }

  /// A list of costs must name its type here: `Costs<2>{1, tokens}`.
  template <class N, std::invocable<PermitFor<N>> Done>
  void try_reserve_async(KeyView key, N cost, Done done) const
      requires(WholeNumber<N> || detail::is_cost_list<N>) {
    try_reserve_async(key, cost, {}, std::move(done));
  }

  template <class N, std::invocable<PermitFor<N>> Done>
  void try_reserve_async(KeyView key, N cost, AnyRule rule, Done done) const
      requires(WholeNumber<N> || detail::is_cost_list<N>) {
    const detail::Callback<PermitFor<N>> callback{std::move(done)};
    limiter_->try_reserve_async(key, cost, rule, &callback);
  }

  /// False if the limiter could not record it: a full table, a store that failed. So are the next
  /// two.
  bool charge(KeyView key, const AnyCost& cost, AnyRule rule = {}) const {
    return limiter_->charge(key, cost, rule);
  }

  template <ChronoDuration D>
  bool block_for(KeyView key, D length) const {
    return limiter_->block_for(key, detail::to_duration(length));
  }

  bool reset(KeyView key) const { return limiter_->reset(key); }

  void reconfigure(AnyRule rule) const { limiter_->reconfigure(rule); }

  Decision peek(KeyView key, const AnyCost& cost = 1, AnyRule rule = {}) const {
    return limiter_->peek(key, cost, rule);
  }

  template <std::invocable<Decision> Done>
  void peek_async(KeyView key, const AnyCost& cost, Done done) const {
    limiter_->peek_async(key, cost, detail::Callback<Decision>{std::move(done)});
  }

  /// One decision for each limit.
  [[nodiscard]] std::vector<Decision> peek_each(KeyView key, AnyRule rule = {}) const {
    return limiter_->peek_each(key, rule);
  }

  /// What counts under each limit.
  [[nodiscard]] std::vector<Cost> used_each(KeyView key, AnyRule rule = {}) const {
    return limiter_->used_each(key, rule);
  }

  [[nodiscard]] Cost remaining(KeyView key, AnyRule rule = {}) const {
    return limiter_->remaining(key, rule);
  }

  [[nodiscard]] Cost used(KeyView key, AnyRule rule = {}) const {
    return limiter_->used(key, rule);
  }

  /// Empty if the limiter has no rule that an `AnyAlgorithm` can hold, as under `AllOf`. It is a
  /// template only so that a program that does not call it does not compile `AnyAlgorithm`.
  template <std::same_as<AnyAlgorithm> A = AnyAlgorithm>
  [[nodiscard]] std::optional<A> rule() const {
    std::optional<A> result;
    limiter_->read_rule(result);
    return result;
  }

  /// Its `now()` reads the limiter's clock, or steady time if the limiter has none.
  [[nodiscard]] const detail::AnyClock& clock() const noexcept { return limiter_->clock(); }

 private:
  std::shared_ptr<detail::ErasedLimiter> limiter_;
};

}  // namespace sluice
