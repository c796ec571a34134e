#pragma once

#include <atomic>

namespace sluice::detail {

/// The atomics by which calls bypass a lock of type `L`. A test that brings its own lock
/// specializes this, to run the code one step at a time.
template <class L, class T>
struct AtomicBeside {
  using type = std::atomic<T>;
};

template <class L, class T>
using AtomicOf = typename AtomicBeside<L, T>::type;

}  // namespace sluice::detail
