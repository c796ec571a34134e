#pragma once

#include <concepts>

#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Calls that a state can take as one. Any that cost at most `room` together and come before `end`
/// are all admitted, and leave the state as one `charge` of their sum at the newest time would.
struct Batch {
  Cost room = 0;
  Duration end{};
};

template <class A>
concept Batching = requires(const A& rule, const typename A::State& state, Duration now) {
  { rule.batch(state, now) } -> std::same_as<Batch>;
};

}  // namespace sluice::detail
