#pragma once

#include <atomic>

namespace sluice::detail {

/// The atomics by which calls pass a lock of type `L`. The search of interleavings replaces both.
template <class L, class T>
struct AtomicBeside {
  using type = std::atomic<T>;
};

template <class L, class T>
using AtomicOf = typename AtomicBeside<L, T>::type;

}  // namespace sluice::detail
