#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/cancellation_type.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include <sluice/detail/waiting/any_clock.hpp>
#include <sluice/detail/waiting/asio/pending_waits.hpp>
#include <sluice/detail/waiting/throttle_state.hpp>
#include <sluice/detail/waiting/waiting_call.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// Waits on a timer, whose pending handler owns the call. Any thread wakes it by cancelling the
/// timer. Locks are taken in this order: the lines', the clock's, the call's.
template <class L, class Request, class Result, class Handler>
class AsyncCall final
    : public WaitingCall<L, Request, Result>,
      public PendingWait,
      public std::enable_shared_from_this<AsyncCall<L, Request, Result, Handler>> {
  using Executor = boost::asio::any_io_executor;

 public:
  AsyncCall(std::shared_ptr<ThrottleState<L>> state, Request request, Duration deadline,
            const Executor& executor, Handler handler)
      : WaitingCall<L, Request, Result>{*state, std::move(request), deadline,
                                        boost::asio::get_associated_cancellation_slot(handler)
                                            .is_connected()},
        shared_state_{std::move(state)},
        work_{boost::asio::get_associated_executor(handler, executor)},
        handler_{std::move(handler)},
        timer_{executor} {}
  AsyncCall(const AsyncCall&) = delete;
  AsyncCall& operator=(const AsyncCall&) = delete;

  ~AsyncCall() override {
    if (pending_ != nullptr) pending_->remove(*this);
    if (has_entered_) abandon();
  }

  void start() {
    has_entered_ = this->enter();
    if (!has_entered_) return complete();
    pending_ = &boost::asio::use_service<PendingWaits>(
        boost::asio::query(timer_.get_executor(), boost::asio::execution::context));
    pending_->add(*this);
    if (auto slot = boost::asio::get_associated_cancellation_slot(handler_); slot.is_connected()) {
      // A cancelled wait has no effect, which meets every type of cancellation.
      slot.assign([weak = this->weak_from_this()](boost::asio::cancellation_type type) {
        if (type == boost::asio::cancellation_type::none) return;
        if (const auto call = weak.lock()) call->lines().cancel(*call);
      });
    }
    resume();
  }

 private:
  void wake() noexcept override {
    const std::lock_guard guard{mutex_};
    is_woken_ = true;
    timer_.cancel();
  }

  void abandon() noexcept override {
    this->lines().leave(*this);
    alarm_.reset();
  }

  void resume() {
    for (;;) {
      alarm_.reset();
      std::optional<SleepPlan> plan = this->lines().poll(*this);
      if (!plan) return complete();
      alarm_ = std::move(plan->alarm);
      if (try_sleep(plan->length)) return;
    }
  }

  /// False if a wake has come since the last sleep began, which the last poll may have missed.
  bool try_sleep(Duration length) {
    const std::lock_guard guard{mutex_};
    if (std::exchange(is_woken_, false)) return false;
    if (length == never) {
      timer_.expires_at(boost::asio::steady_timer::time_point::max());
    } else {
      timer_.expires_after(length);
    }
    timer_.async_wait([call = this->shared_from_this()](boost::system::error_code /*cancelled*/) {
      call->resume();
    });
    return true;
  }

  /// The slot is cleared on the handler's executor, where its signal is emitted.
  void complete() {
    const auto allocator = boost::asio::get_associated_allocator(handler_);
    auto deliver = [result = this->take_result(), handler = std::move(handler_)]() mutable {
      boost::asio::get_associated_cancellation_slot(handler).clear();
      std::move(handler)(std::move(result));
    };
    boost::asio::post(work_.get_executor(),
                      boost::asio::bind_allocator(allocator, std::move(deliver)));
    work_.reset();
  }

  std::shared_ptr<ThrottleState<L>> shared_state_;  // the Throttle may be destroyed first
  boost::asio::executor_work_guard<boost::asio::associated_executor_t<Handler, Executor>> work_;
  Handler handler_;
  PendingWaits* pending_ = nullptr;
  bool has_entered_ = false;
  std::mutex mutex_;  // guards the next two
  boost::asio::steady_timer timer_;
  bool is_woken_ = false;
  std::shared_ptr<void> alarm_;
};

}  // namespace sluice::detail
