#pragma once

#include <memory>
#include <optional>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/cancellation_type.hpp>

#include <sluice/adapters/detail/async_operation.hpp>
#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/types/units.hpp>
#include <sluice/waiting/detail/nonblocking_call.hpp>
#include <sluice/waiting/detail/throttle_state.hpp>

namespace sluice::detail {

/// Waits in a Throttle's line as an Asio operation. Locks are taken in this order: the lines', the
/// clock's or the reply's, the operation's.
template <class L, class Request, class Result, class Handler>
class AsyncCall final : public NonblockingCall<L, Request, Result>, public AsyncOperation<Handler> {
 public:
  AsyncCall(std::shared_ptr<ThrottleState<L>> state, Request request, Duration deadline,
            const boost::asio::any_io_executor& executor, Handler handler)
      : NonblockingCall<L, Request, Result>{*state, std::move(request), deadline,
                                            boost::asio::get_associated_cancellation_slot(handler)
                                                .is_connected()},
        AsyncOperation<Handler>{executor, std::move(handler)},
        shared_state_{std::move(state)} {}
  AsyncCall(const AsyncCall&) = delete;
  AsyncCall& operator=(const AsyncCall&) = delete;

  ~AsyncCall() override {
    this->unregister();
    abandon();
  }

  void start() {
    has_entered_ = this->enter();
    if (!has_entered_) return finish();
    this->register_wait();
    resume();
  }

 private:
  void wake() noexcept override { this->end_sleep(); }

  /// A cancelled wait has no effect, which meets every type of cancellation.
  void cancel(boost::asio::cancellation_type /*type*/) noexcept override {
    this->lines().cancel(*this);
  }

  void abandon() noexcept override {
    if (has_entered_) this->lines().leave(*this);
    this->abandon_reply();
    alarm_.reset();
  }

  void resume() override {
    for (;;) {
      alarm_.reset();
      std::optional<SleepPlan> plan = this->lines().poll(*this);
      if (!plan) return finish();
      alarm_ = std::move(plan->alarm);
      if (this->try_sleep(plan->length)) return;
    }
  }

  void finish() {
    this->complete([result = this->take_result()]() mutable { return std::move(result); });
  }

  std::shared_ptr<ThrottleState<L>> shared_state_;  // the Throttle may be destroyed first
  bool has_entered_ = false;
  std::shared_ptr<void> alarm_;
};

}  // namespace sluice::detail
