#pragma once

#include <memory>
#include <mutex>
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

#include <sluice/adapters/detail/pending_waits.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// An Asio operation that sleeps on a timer, whose pending handler owns the operation. Any thread
/// wakes it by cancelling the timer. A subclass's destructor must begin with `unregister`.
template <class Handler>
class AsyncOperation : public PendingWait,
                       public std::enable_shared_from_this<AsyncOperation<Handler>> {
  using Executor = boost::asio::any_io_executor;

 protected:
  AsyncOperation(const Executor& executor, Handler handler)
      : work_{boost::asio::get_associated_executor(handler, executor)},
        handler_{std::move(handler)},
        timer_{executor} {}
  ~AsyncOperation() = default;

  /// Runs on the executor after each sleep.
  virtual void resume() = 0;
  virtual void cancel(boost::asio::cancellation_type type) noexcept = 0;

  /// From now on, the operation hears of its cancellation and of the end of its context.
  void register_wait() {
    pending_ = &boost::asio::use_service<PendingWaits>(
        boost::asio::query(timer_.get_executor(), boost::asio::execution::context));
    pending_->add(*this);
    if (auto slot = boost::asio::get_associated_cancellation_slot(handler_); slot.is_connected()) {
      slot.assign([weak = this->weak_from_this()](boost::asio::cancellation_type type) {
        if (type == boost::asio::cancellation_type::none) return;
        if (const auto operation = weak.lock()) operation->cancel(type);
      });
    }
  }

  void unregister() noexcept {
    if (pending_ != nullptr) pending_->remove(*this);
  }

  /// False if a wake has come since the last sleep began, which the caller may have missed.
  bool try_sleep(Duration length) {
    const std::lock_guard guard{mutex_};
    if (std::exchange(is_woken_, false)) return false;
    if (length == never) {
      timer_.expires_at(boost::asio::steady_timer::time_point::max());
    } else {
      timer_.expires_after(length);
    }
    timer_.async_wait([self = this->shared_from_this()](boost::system::error_code /*cancelled*/) {
      self->resume();
    });
    return true;
  }

  void end_sleep() noexcept {
    const std::lock_guard guard{mutex_};
    is_woken_ = true;
    timer_.cancel();
  }

  /// Calls the handler with `make_result()`, both on the handler's executor. The slot is cleared
  /// there too, because that is where its signal is emitted.
  template <class MakeResult>
  void complete(MakeResult make_result) {
    const auto allocator = boost::asio::get_associated_allocator(handler_);
    auto deliver = [make = std::move(make_result), handler = std::move(handler_)]() mutable {
      boost::asio::get_associated_cancellation_slot(handler).clear();
      std::move(handler)(make());
    };
    boost::asio::post(work_.get_executor(),
                      boost::asio::bind_allocator(allocator, std::move(deliver)));
    work_.reset();
  }

 private:
  boost::asio::executor_work_guard<boost::asio::associated_executor_t<Handler, Executor>> work_;
  Handler handler_;
  PendingWaits* pending_ = nullptr;
  std::mutex mutex_;  // guards the next two
  boost::asio::steady_timer timer_;
  bool is_woken_ = false;
};

}  // namespace sluice::detail
