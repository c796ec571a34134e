#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>

#include <sluice/redis/detail/fork_watch.hpp>

namespace sluice::detail {

/// Counts the asynchronous calls that still use a limiter, so that its destructor can wait.
class CallsInFlight {
 public:
  /// Counts as one call until `end`, or until it is destroyed.
  class Flight {
   public:
    explicit Flight(CallsInFlight& calls) : calls_{&calls} { calls.enter(); }
    Flight(const Flight&) = delete;
    Flight& operator=(const Flight&) = delete;
    ~Flight() { end(); }

    void end() noexcept {
      if (calls_ != nullptr && !fork_.has_forked()) calls_->leave();
      calls_ = nullptr;
    }

   private:
    CallsInFlight* calls_;
    ForkWatch fork_;
  };

  void wait_for_all() {
    std::unique_lock guard{mutex_};
    forget_those_of_parent();
    none_left_.wait(guard, [&] { return count_ == 0; });
  }

 private:
  void enter() {
    const std::lock_guard guard{mutex_};
    forget_those_of_parent();
    ++count_;
  }

  /// It notifies under the lock, because the waiter destroys this object as soon as it has that.
  void leave() noexcept {
    const std::lock_guard guard{mutex_};
    if (--count_ == 0) none_left_.notify_all();
  }

  /// The calls that were in flight at a `fork` end in the parent alone.
  void forget_those_of_parent() noexcept {
    if (fork_.has_forked()) count_ = 0;
  }

  std::mutex mutex_;
  std::condition_variable none_left_;
  std::size_t count_ = 0;
  ForkWatch fork_;
};

}  // namespace sluice::detail
