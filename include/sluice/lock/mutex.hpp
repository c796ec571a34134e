#pragma once

#include <mutex>

namespace sluice {

/// The default lock. A thread that has to wait for it sleeps.
class Mutex {
 public:
  void lock() { mutex_.lock(); }
  [[nodiscard]] bool try_lock() noexcept { return mutex_.try_lock(); }
  void unlock() noexcept { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

}  // namespace sluice
