#pragma once

#include <utility>

#include <sluice/core/permit.hpp>
#include <sluice/types/decision.hpp>

// The callback forms of a limiter's calls, on any limiter. One that lacks them is asked in the
// usual way, and `done` runs inside the call. Otherwise `done` may run on another thread.
namespace sluice::detail {

template <class L, class Done, class... Arguments>
void try_acquire_then(L& limiter, Done done, const Arguments&... arguments) {
  if constexpr (requires { limiter.try_acquire_async(arguments..., std::move(done)); }) {
    limiter.try_acquire_async(arguments..., std::move(done));
  } else {
    done(limiter.try_acquire(arguments...));
  }
}

template <class L, class Done, class... Arguments>
void try_reserve_then(L& limiter, Done done, const Arguments&... arguments) {
  if constexpr (requires { limiter.try_reserve_async(arguments..., std::move(done)); }) {
    limiter.try_reserve_async(arguments..., std::move(done));
  } else {
    done(limiter.try_reserve(arguments...));
  }
}

/// For a limiter with no `peek` at all, the decision is an empty one.
template <class L, class Done, class... Arguments>
void peek_then(L& limiter, Done done, const Arguments&... arguments) {
  if constexpr (requires { limiter.peek_async(arguments..., std::move(done)); }) {
    limiter.peek_async(arguments..., std::move(done));
  } else if constexpr (requires { limiter.peek(arguments...); }) {
    done(limiter.peek(arguments...));
  } else {
    done(Decision{});
  }
}

/// Lets a callback for a permit take a bare decision, as a permit with nothing to settle.
template <class Amount, class Done>
auto taking_decision(Done done) {
  return [done = std::move(done)](Decision decision) { done(Permit<Amount>{decision, nullptr}); };
}

}  // namespace sluice::detail
