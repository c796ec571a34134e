#pragma once

#include <atomic>

#if defined(__unix__) || defined(__APPLE__)
#include <pthread.h>
#endif

namespace sluice::detail {

/// Tells a child process that its owner's data is a copy of the parent's. Asking takes no system
/// call. It serves one thread at a time.
class ForkWatch {
 public:
  /// Whether the process has been forked off since the last call, or since construction.
  [[nodiscard]] bool has_forked() noexcept {
    const unsigned before = seen_;
    // Relaxed: the count changes only in a new child, before that has a second thread.
    seen_ = forks_->load(std::memory_order_relaxed);
    return seen_ != before;
  }

 private:
  static const std::atomic<unsigned>* counter() {
    static std::atomic<unsigned> forks{0};
#if defined(__unix__) || defined(__APPLE__)
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { ++forks; });
#endif
    return &forks;
  }

  /// A pointer, because each shared library may have a counter of its own.
  const std::atomic<unsigned>* forks_ = counter();
  unsigned seen_ = forks_->load();
};

}  // namespace sluice::detail
