#pragma once

#include <mutex>
#include <unordered_set>

#include <boost/asio/execution_context.hpp>

namespace sluice::detail {

class PendingWait {
 public:
  /// After it, no other thread touches this wait or its timer.
  virtual void abandon() noexcept = 0;

 protected:
  ~PendingWait() = default;
};

/// Takes a context's waits out of their lines when the context is destroyed, so that a thread which
/// still uses the Throttle cannot wake one. Services shut down newest first, and this one must shut
/// down before the timers' does, so a call makes its timer before it asks for this service.
class PendingWaits final : public boost::asio::execution_context::service {
 public:
  static inline boost::asio::execution_context::id id;

  explicit PendingWaits(boost::asio::execution_context& owner) : service{owner} {}

  void add(PendingWait& wait) {
    const std::lock_guard guard{mutex_};
    waits_.insert(&wait);
  }

  void remove(PendingWait& wait) noexcept {
    const std::lock_guard guard{mutex_};
    waits_.erase(&wait);
  }

 private:
  void shutdown() override {
    const std::lock_guard guard{mutex_};
    for (PendingWait* wait : waits_) {
      wait->abandon();
    }
  }

  std::mutex mutex_;
  std::unordered_set<PendingWait*> waits_;
};

}  // namespace sluice::detail
