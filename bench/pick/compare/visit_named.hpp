#pragma once

#include <stdexcept>
#include <type_traits>

#include <sluice/algorithm/any_algorithm.hpp>

namespace sluice::pick {

/// `visit` for an algorithm that was chosen by name, as all in the picker are. The visitor is not
/// compiled for any other.
template <class Visitor>
auto visit_named(const AnyAlgorithm& algorithm, const Visitor& visitor) {
  using Result = std::invoke_result_t<Visitor, const SlidingWindow&>;
  return algorithm.visit([&]<class A>([[maybe_unused]] const A& chosen) -> Result {
    if constexpr (detail::ChosenByName<A>) {
      return visitor(chosen);
    } else {
      throw std::logic_error{"the algorithm was not chosen by name"};
    }
  });
}

}  // namespace sluice::pick
