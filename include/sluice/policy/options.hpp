#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <functional>
#include <memory>

#include <sluice/clock/detail/runtime_clock.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/store.hpp>
#include <sluice/types/units.hpp>

namespace sluice {
namespace detail {

using StoreMaker =
    std::function<std::unique_ptr<PolicyStore>(const PolicyConfig&, const TimeFunction&)>;

}  // namespace detail

// The functions default to `nullptr`: with `{}`, GCC 12 can fail to emit their constructor.
/// What a program gives its policy, whatever the policy says.
struct PolicyOptions {
  /// `redis_store()`, from `<sluice/policy/redis.hpp>`, lets the store be a Redis URL. Without it a
  /// program needs no hiredis, and such a policy is refused.
  detail::StoreMaker redis = nullptr;
  /// The time since the epoch, in place of the clocks: for tests and replays.
  std::function<Duration()> now = nullptr;
};

}  // namespace sluice
