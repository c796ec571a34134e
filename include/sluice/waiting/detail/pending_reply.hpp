#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <sluice/base/exceptions.hpp>
#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/core/permit.hpp>

namespace sluice::detail {

/// Carries one reply from a limiter's callback, on any thread, to the call that waits for it. That
/// call may be destroyed first. A permit that it never collects is then refunded.
template <class Reply>
class PendingReply {
 public:
  explicit PendingReply(Wakeable& receiver) : shared_{std::make_shared<Shared>()} {
    shared_->receiver = &receiver;
  }

  PendingReply(const PendingReply&) = delete;
  PendingReply& operator=(const PendingReply&) = delete;

  /// After it, the callback does not wake the receiver.
  ~PendingReply() {
    std::unique_lock guard{shared_->mutex};
    shared_->receiver = nullptr;
    std::optional<Reply> uncollected = std::exchange(shared_->reply, std::nullopt);
    guard.unlock();
    if (uncollected) discard(*uncollected);
  }

  [[nodiscard]] auto callback() const {
    return [shared = shared_](Reply reply) {
      std::unique_lock guard{shared->mutex};
      if (shared->receiver != nullptr) {
        shared->reply = std::move(reply);
        shared->receiver->wake();
      } else {
        guard.unlock();
        discard(reply);
      }
    };
  }

  /// Nothing while the reply is on its way.
  [[nodiscard]] std::optional<Reply> collect() {
    const std::lock_guard guard{shared_->mutex};
    return std::exchange(shared_->reply, std::nullopt);
  }

 private:
  struct Shared {
    std::mutex mutex;
    Wakeable* receiver = nullptr;
    std::optional<Reply> reply;
  };

  static void discard([[maybe_unused]] Reply& reply) noexcept {
    if constexpr (requires { reply.is_open(); }) {
      try_quietly([&] { reply.settle_async({}, [](bool /*is_recorded*/) {}); });
    }
  }

  std::shared_ptr<Shared> shared_;
};

}  // namespace sluice::detail
