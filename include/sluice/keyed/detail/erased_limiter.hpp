#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/base/callback.hpp>
#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/keyed/detail/erased_arguments.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The calls of a keyed limiter, as virtual functions.
class ErasedLimiter {
 public:
  using KeyView = std::string_view;

  virtual bool allow_n(KeyView key, const CostArgument& cost, RuleArgument rule) = 0;
  virtual Decision try_acquire(KeyView key, const CostArgument& cost, RuleArgument rule) = 0;
  virtual Cost try_acquire_up_to(KeyView key, Cost cost, RuleArgument rule) = 0;
  /// Assigns to `*permit`, which is a `PermitFor<N>` of the type that `cost` was made from.
  virtual void try_reserve(KeyView key, const CostArgument& cost, RuleArgument rule,
                           void* permit) = 0;
  virtual void try_acquire_async(KeyView key, const CostArgument& cost, RuleArgument rule,
                                 const Callback<Decision>& done) = 0;
  /// `done` points to a `Callback` for the same type of permit as above.
  virtual void try_reserve_async(KeyView key, const CostArgument& cost, RuleArgument rule,
                                 const void* done) = 0;
  virtual bool charge(KeyView key, const CostArgument& cost, RuleArgument rule) = 0;
  virtual bool block_for(KeyView key, Duration length) = 0;
  virtual Decision peek(KeyView key, const CostArgument& cost, RuleArgument rule) = 0;
  virtual void peek_async(KeyView key, const CostArgument& cost,
                          const Callback<Decision>& done) = 0;
  virtual std::vector<Decision> peek_each(KeyView key, RuleArgument rule) = 0;
  virtual std::vector<Cost> used_each(KeyView key, RuleArgument rule) = 0;
  virtual Cost remaining(KeyView key, RuleArgument rule) = 0;
  virtual Cost used(KeyView key, RuleArgument rule) = 0;
  virtual bool reset(KeyView key) = 0;
  virtual void reconfigure(RuleArgument rule) = 0;
  virtual void read_rule(std::optional<AnyAlgorithm>& rule) = 0;
  [[nodiscard]] virtual const AnyClock& clock() const noexcept = 0;

 protected:
  ~ErasedLimiter() = default;
};

}  // namespace sluice::detail
