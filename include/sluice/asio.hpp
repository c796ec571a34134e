#pragma once

// Waiting with Boost.Asio 1.81 or later. The CMake target is sluice::asio.

#include <memory>
#include <tuple>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/async_result.hpp>

#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/waiting/asio/async_call.hpp>
#include <sluice/permit.hpp>
#include <sluice/throttle.hpp>
#include <sluice/units.hpp>

namespace sluice {

struct detail::ThrottleAccess {
  /// `limit` is a timeout or a deadline.
  template <class Result, class L, class Amount, class TimeLimit, class Handler>
  static void start(Throttle<L>& throttle, const boost::asio::any_io_executor& executor,
                    typename Keying<L>::Key key, Amount amount, TimeLimit limit, Handler handler) {
    using Call = AsyncCall<L, Amount, Result, Handler>;
    typename Call::Request request{*throttle.limiter_, *throttle.lines_, std::move(key), amount,
                                   throttle.deadline_of(limit)};
    std::make_shared<Call>(std::move(request), throttle.lines_, executor, std::move(handler))
        ->start();
  }
};

template <WaitableLimiter L, class KeyParameters = typename detail::Keying<L>::Parameters>
class AsyncThrottle;

/// A `Throttle`'s calls as Asio operations, which block no thread and join the same lines as its
/// blocking callers. It is a handle: cheap to copy, thread-safe, and free to go before its waits.
///
/// An operation completes with a `Decision` or a `Permit`, on its handler's executor and never
/// inside the call. There is no error code: cancellation of any type gives `Reason::cancelled`.
template <WaitableLimiter L, class... KeyView>
class AsyncThrottle<L, std::tuple<KeyView...>> {
  using A = typename L::Algorithm;
  using Key = typename detail::Keying<L>::Key;

 public:
  using executor_type = boost::asio::any_io_executor;
  template <class D>
  using TimePoint = typename Throttle<L>::template TimePoint<D>;

  /// The executor runs the timers, and the handlers that have none of their own.
  AsyncThrottle(executor_type executor, Throttle<L>& throttle) noexcept
      : executor_{std::move(executor)}, throttle_{&throttle} {}

  [[nodiscard]] executor_type get_executor() const noexcept { return executor_; }

  template <boost::asio::completion_token_for<void(Decision)> Token>
  auto async_acquire(KeyView... key, Token&& token) const {
    return async_acquire(key..., 1, std::forward<Token>(token));
  }

  template <CostFor<A> N = CostOf<A>, boost::asio::completion_token_for<void(Decision)> Token>
  auto async_acquire(KeyView... key, N cost, Token&& token) const {
    return initiate<Decision>(Key(key...), cost, never, std::forward<Token>(token));
  }

  template <CostFor<A> N = CostOf<A>, ChronoDuration D,
            boost::asio::completion_token_for<void(Decision)> Token>
  auto async_acquire_for(KeyView... key, N cost, D timeout, Token&& token) const {
    return initiate<Decision>(Key(key...), cost, detail::to_duration(timeout),
                              std::forward<Token>(token));
  }

  template <CostFor<A> N = CostOf<A>, class D,
            boost::asio::completion_token_for<void(Decision)> Token>
  auto async_acquire_until(KeyView... key, N cost, TimePoint<D> deadline, Token&& token) const {
    return initiate<Decision>(Key(key...), cost, deadline, std::forward<Token>(token));
  }

  template <boost::asio::completion_token_for<void(Permit<>)> Token>
  auto async_reserve(KeyView... key, Token&& token) const {
    return async_reserve(key..., 1, std::forward<Token>(token));
  }

  template <CostFor<A> N = CostOf<A>, boost::asio::completion_token_for<void(PermitFor<N>)> Token>
  auto async_reserve(KeyView... key, N cost, Token&& token) const {
    return initiate<PermitFor<N>>(Key(key...), cost, never, std::forward<Token>(token));
  }

  template <CostFor<A> N = CostOf<A>, ChronoDuration D,
            boost::asio::completion_token_for<void(PermitFor<N>)> Token>
  auto async_reserve_for(KeyView... key, N cost, D timeout, Token&& token) const {
    return initiate<PermitFor<N>>(Key(key...), cost, detail::to_duration(timeout),
                                  std::forward<Token>(token));
  }

  template <CostFor<A> N = CostOf<A>, class D,
            boost::asio::completion_token_for<void(PermitFor<N>)> Token>
  auto async_reserve_until(KeyView... key, N cost, TimePoint<D> deadline, Token&& token) const {
    return initiate<PermitFor<N>>(Key(key...), cost, deadline, std::forward<Token>(token));
  }

 private:
  /// A lazy token starts the operation later, so the key is owned and a timeout begins only then.
  template <class Result, class N, class TimeLimit, class Token>
  auto initiate(Key key, N cost, TimeLimit limit, Token&& token) const {
    auto start = [waits = *this, amount = detail::to_amount(cost), limit](auto handler, Key owned) {
      detail::ThrottleAccess::start<Result>(*waits.throttle_, waits.executor_, std::move(owned),
                                            amount, limit, std::move(handler));
    };
    return boost::asio::async_initiate<Token, void(Result)>(std::move(start), token,
                                                            std::move(key));
  }

  executor_type executor_;
  Throttle<L>* throttle_;
};

template <class L>
AsyncThrottle(boost::asio::any_io_executor, Throttle<L>&) -> AsyncThrottle<L>;

}  // namespace sluice
