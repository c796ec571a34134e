#pragma once

#include <type_traits>

namespace sluice::detail {

/// It is not constexpr, and a compiler's error names it. So its name is the advice.
inline void this_limiter_allocates_so_remove_constinit_and_make_it_a_local_static() {}

/// Returns the rule of a limiter that allocates, unless that is being declared `constinit`.
template <class A>
constexpr const A& refuse_constinit(const A& rule) {
  if (std::is_constant_evaluated()) {
    this_limiter_allocates_so_remove_constinit_and_make_it_a_local_static();
  }
  return rule;
}

}  // namespace sluice::detail
