#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <sluice/redis/detail/client/event_loop.hpp>
#include <sluice/redis/detail/client/settings.hpp>

namespace sluice::detail::redis {

/// Gives each process an `EventLoop` of its own, so that a client survives `fork`. The child's copy
/// of the parent's loop refers to threads that the child does not have, so it can be neither used
/// nor destroyed. Its sockets are closed, and the child's first call makes a new loop.
class ProcessLoop {
 public:
  explicit ProcessLoop(Settings settings)
      : settings_{std::move(settings)}, loop_{std::make_shared<EventLoop>(settings_)} {
    Registry& all = registry();
    const std::lock_guard guard{all.mutex};
    all.members.push_back(this);
  }

  ProcessLoop(const ProcessLoop&) = delete;
  ProcessLoop& operator=(const ProcessLoop&) = delete;

  ~ProcessLoop() {
    Registry& all = registry();
    std::unique_lock lock{all.mutex};
    std::erase(all.members, this);
    if (is_inherited_) {
      all.inherited.push_back(std::move(loop_));
      return;
    }
    lock.unlock();
    loop_->close();
  }

  [[nodiscard]] EventLoop& get() {
    if (is_inherited_) replace_loop();
    return *loop_;
  }

  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }

 private:
  struct Registry {
    std::mutex mutex;
    std::vector<ProcessLoop*> members;
    /// These are never destroyed. They are kept here so that they do not count as leaks.
    std::vector<std::shared_ptr<EventLoop>> inherited;
  };

  /// It is never destroyed, since a static client may outlive any other static object.
  static Registry& registry() {
    static Registry* const all = [] {
      auto* const made = new Registry;
      ::pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
      return made;
    }();
    return *all;
  }

  /// The loops use scripts' digests and OpenSSL only under their own locks. So with those held, the
  /// child inherits none of these locks from a thread that it does not have.
  static void before_fork() noexcept {
    registry().mutex.lock();
    for (ProcessLoop* const member : registry().members) {
      member->loop_->mutex().lock();
    }
  }

  static void after_fork_in_parent() noexcept {
    for (ProcessLoop* const member : registry().members) {
      member->loop_->mutex().unlock();
    }
    registry().mutex.unlock();
  }

  static void after_fork_in_child() noexcept {
    for (ProcessLoop* const member : registry().members) {
      member->loop_->close_sockets();
      member->is_inherited_ = true;
    }
    after_fork_in_parent();
  }

  void replace_loop() {
    Registry& all = registry();
    const std::lock_guard guard{all.mutex};
    if (!is_inherited_) return;
    all.inherited.push_back(loop_);
    loop_ = std::make_shared<EventLoop>(settings_);
    is_inherited_ = false;
  }

  const Settings settings_;
  std::shared_ptr<EventLoop> loop_;
  /// A thread that reads false also sees the `loop_` that was written before.
  std::atomic<bool> is_inherited_ = false;
};

}  // namespace sluice::detail::redis
