#pragma once

namespace sluice::detail {

/// Runs `work` where an exception has nobody to go to, as in a destructor. False if it threw.
template <class Work>
bool try_quietly(Work work) noexcept {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  try {
    work();
  } catch (...) {
    return false;
  }
#else
  work();
#endif
  return true;
}

}  // namespace sluice::detail
