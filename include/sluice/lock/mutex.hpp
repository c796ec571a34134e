#pragma once

#include <mutex>

namespace sluice {

/// The default lock. A thread that has to wait for it sleeps.
class Mutex {
 public:
  void lock() { mutex_.lock(); }
  [[nodiscard]] bool try_lock() { return mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

}  // namespace sluice
