#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <sluice/redis/detail/fork_watch.hpp>

namespace sluice::detail {

/// Counts the asynchronous calls that still use a limiter, so that its destructor can wait.
class CallsInFlight {
 public:
  /// Counts as one call until `end_after`, or until it is destroyed.
  class Flight {
   public:
    explicit Flight(CallsInFlight& calls) : calls_{&calls} { calls.enter(); }
    Flight(const Flight&) = delete;
    Flight& operator=(const Flight&) = delete;
    ~Flight() { end(); }

    /// `last_step` may destroy the limiter, whose destructor then does not wait for this call.
    void end_after(const auto& last_step) noexcept {
      if (is_counted()) calls_->note_ending(*this);
      last_step();
      end();
    }

   private:
    friend CallsInFlight;

    bool is_counted() noexcept {
      if (fork_.has_forked()) calls_ = nullptr;
      return calls_ != nullptr;
    }

    void end() noexcept {
      if (is_counted()) std::exchange(calls_, nullptr)->leave(*this);
    }

    CallsInFlight* calls_;
    ForkWatch fork_;
  };

  void wait_for_all() {
    std::unique_lock guard{mutex_};
    forget_those_of_parent();
    count_ -= std::erase_if(ending_, [](const Ending& each) {
      const bool is_own = each.thread == std::this_thread::get_id();
      if (is_own) each.flight->calls_ = nullptr;
      return is_own;
    });
    none_left_.wait(guard, [&] { return count_ == 0; });
  }

 private:
  /// A call that is taking its last step.
  struct Ending {
    Flight* flight;
    std::thread::id thread;
  };

  void enter() {
    const std::lock_guard guard{mutex_};
    forget_those_of_parent();
    ++count_;
  }

  void note_ending(Flight& flight) {
    const std::lock_guard guard{mutex_};
    ending_.push_back({&flight, std::this_thread::get_id()});
  }

  /// It notifies under the lock, because the waiter destroys this object as soon as it has that.
  void leave(const Flight& flight) noexcept {
    const std::lock_guard guard{mutex_};
    std::erase_if(ending_, [&](const Ending& each) { return each.flight == &flight; });
    if (--count_ == 0) none_left_.notify_all();
  }

  /// The calls that were in flight at a `fork` end in the parent alone.
  void forget_those_of_parent() noexcept {
    if (!fork_.has_forked()) return;
    count_ = 0;
    ending_.clear();
  }

  std::mutex mutex_;
  std::condition_variable none_left_;
  std::size_t count_ = 0;
  std::vector<Ending> ending_;
  ForkWatch fork_;
};

}  // namespace sluice::detail
