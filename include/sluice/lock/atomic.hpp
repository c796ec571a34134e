#pragma once

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/base/atomic_word.hpp>
#include <sluice/types/units.hpp>

namespace sluice {
namespace detail {

/// How an algorithm's state lies in memory without a lock. It comes with `RateLimiter`.
template <class A, class Word>
struct AtomicLayout;

}  // namespace detail

/// No lock at all: a thread stopped at any instruction holds up no other, and a denial writes no
/// shared memory. It makes the same decisions as `Mutex`.
struct Atomic {
  using Word = detail::AtomicWord;

  /// Whether this processor has the 16-byte compare-and-swap that it needs: x86-64 and aarch64 do.
  static constexpr bool is_supported = detail::has_atomic_word;

  /// The largest limit that it takes for an algorithm. More is refused at construction.
  template <LimitAlgorithm A>
  static constexpr Cost max_limit = detail::AtomicLayout<A, Word>::type::max_limit;
};

}  // namespace sluice
