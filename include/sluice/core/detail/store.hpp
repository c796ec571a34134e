#pragma once

#include <concepts>

#include <sluice/core/detail/operations.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Where states live, and how an operation runs alone on one. `KeyView` is how calls name a state:
/// nothing in a store of one limit, else one key.
///
/// - `run(operation, own_rule, key...)` takes `time_of` the operation on its `Clock`, and runs the
/// operation on the key's
///   `Account` as if no other thread or process existed. It may do that more than once, but only
///   the last run has any effect. If it throws, nothing was charged.
/// - `own_rule` is the call's own rule, or null for the store's. If the operation `SetsRule`, the
///   key's usage moves to that rule first. A read answers as if it had, and changes nothing.
/// - A key that the store does not hold is fresh. A store never forgets a key for which something
///   still counts. Where it cannot count, the outcome says so: a `Decision` by its reason, and a
///   `Change` by being lost.
/// - `reset(key...)` makes a state fresh. Its block ends, and its permits get nothing back.
/// - `reconfigure(rule)` changes the store's rule, and `rule()` returns it.
/// - `never_throws` says that none of this throws. `usage_ceiling` is the most that a state counts.
///
/// A store that cannot run some operation refuses it with a `static_assert` that says what to use.
template <class S, class... KeyView>
concept Store = requires(S& store, const typename S::Algorithm* own_rule, KeyView... key) {
  { store.run(Admit<Cost>{1}, own_rule, key...) } -> std::same_as<Verdict>;
  typename S::Clock;
  store.reset(key...);
  store.reconfigure(*own_rule);
  { store.rule() } -> std::same_as<typename S::Algorithm>;
  { S::never_throws } -> std::convertible_to<bool>;
  { S::usage_ceiling } -> std::convertible_to<Cost>;
};

/// A store that has to wait for another process, and can call back instead:
/// `run_async(operation, own_rule, key..., done)` gives the outcome to `done` exactly once.
template <class S>
concept AsyncStore = S::is_async;

}  // namespace sluice::detail
