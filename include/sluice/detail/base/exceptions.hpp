#pragma once

namespace sluice::detail {

/// Runs `work` where no exception may escape, as in a destructor. True if it returned normally.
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
