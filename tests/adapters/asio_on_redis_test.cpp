// No test here measures time. Redis is paused while a call is made, so a call that blocked would
// return only at its timeout, as `store_unavailable`.

#include <sluice/asio.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/version.hpp>
#if BOOST_VERSION >= 108600
#include <boost/asio/cancel_after.hpp>
#endif

#include <sluice/any_limiter.hpp>
#include <sluice/beast.hpp>
#include <sluice/redis.hpp>

#include "support/printers.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;
namespace asio = boost::asio;

class AsioOnRedis : public ::testing::Test {
 protected:
  using Shared = RedisLimiter<SlidingLog>;
  using Reasons = std::vector<Reason>;

  /// Every handler can be cancelled, so that each operation is compiled once.
  template <class Result>
  auto cancellable(std::function<void(Result)> handler, std::size_t signal) {
    return asio::bind_cancellation_slot(signals[signal].slot(), std::move(handler));
  }

  auto keep_decision(std::size_t signal = 0) {
    return cancellable<Decision>([this](Decision decision) { keep(decision); }, signal);
  }

  auto keep_permit(std::size_t signal = 0) {
    const auto handler = [this](Permit<> answer) {
      keep(answer.decision());
      permit = std::move(answer);
    };
    return cancellable<Permit<>>(handler, signal);
  }

  auto keep_settled(std::size_t signal = 0) {
    return cancellable<bool>([this](bool is_recorded) { is_settled = is_recorded; }, signal);
  }

  void keep(const Decision& decision) {
    reasons.push_back(decision.reason);
    last = decision;
  }

  void cancel(std::size_t signal) { signals[signal].emit(asio::cancellation_type::terminal); }

  void run_ready() {
    context->restart();
    context->poll();
  }

  void run_until(const std::function<bool()>& condition) {
    ASSERT_TRUE(eventually([&] {
      run_ready();
      return condition();
    }));
  }

  void thaw_and_run() {
    run_ready();
    redis.thaw();
    context->restart();
    context->run();
  }

  /// Replaces the limiter, whose destructor waits for the calls in flight and for their refunds.
  Cost used_in_the_end(const char* key = "key") {
    throttle.reset();
    shared = make_limiter();
    any = shared;
    return shared->used(key);
  }

  [[nodiscard]] std::shared_ptr<Shared> make_limiter() const {
    return std::make_shared<Shared>(
        RedisClient{redis.url(), {.connect_timeout = 20s, .command_timeout = 20s}},
        SlidingLog{Rate{10, 1h}},
        Shared::Options{.prefix = "asio", .on_error = [](const RedisError& error) {
                          ADD_FAILURE() << error.message;
                        }});
  }

  RedisServer redis;
  std::shared_ptr<Shared> shared = make_limiter();
  AnyLimiter any{shared};
  asio::cancellation_signal signals[3];
  std::optional<asio::io_context> context{std::in_place};
  std::optional<Throttle<AnyLimiter>> throttle{std::in_place, any};
  Permit<> permit;
  Reasons reasons;
  Decision last;
  std::optional<bool> is_settled;

  auto executor() { return context->get_executor(); }
  auto calls() { return AsyncLimiter{executor(), any}; }
  auto waits() { return AsyncThrottle{executor(), *throttle}; }
};

TEST_F(AsioOnRedis, ACallDoesNotBlockAndALazyOneOwnsItsArguments) {
  auto later = AsyncLimiter{executor(), *shared}.async_try_acquire(
      std::string(40, 'k'), 2, SlidingLog{Rate{5, 1h}}, asio::deferred);
  redis.freeze();
  std::move(later)(keep_decision());
  thaw_and_run();
  EXPECT_EQ(reasons, Reasons{Reason::admitted});
  EXPECT_EQ(last.remaining, 3);
  EXPECT_EQ(shared->used(std::string(40, 'k')), 2);
}

TEST_F(AsioOnRedis, APermitIsReservedAndSettledWithoutBlocking) {
  redis.freeze();
  calls().async_try_reserve("key", 7, keep_permit());
  thaw_and_run();
  redis.freeze();
  async_settle(executor(), permit, 3, keep_settled());
  thaw_and_run();
  EXPECT_EQ(is_settled, true);
  EXPECT_EQ(shared->used("key"), 3);
}

TEST_F(AsioOnRedis, ACancelledAcquireTellsOfItsChargeOrElseIsCancelled) {
  for (int call = 0; call < 2; ++call) {
    redis.freeze();
    calls().async_try_acquire("key", 6, keep_decision());
    cancel(0);
    thaw_and_run();
  }
  EXPECT_EQ(reasons, (Reasons{Reason::admitted, Reason::cancelled}));
  EXPECT_EQ(shared->used("key"), 6);
}

TEST_F(AsioOnRedis, ACancelledReserveEndsAtOnceAndItsLateChargeIsRefunded) {
  ASSERT_TRUE(shared->allow("key"));
  redis.freeze();
  calls().async_try_reserve("key", 6, keep_permit());
  signals[0].emit(asio::cancellation_type::total);
  run_ready();
  EXPECT_TRUE(reasons.empty());
  cancel(0);
  run_ready();
  EXPECT_EQ(reasons, Reasons{Reason::cancelled});
  redis.thaw();
  EXPECT_EQ(used_in_the_end(), 1);
}

TEST_F(AsioOnRedis, ACancelledSettlementEndsAtOnceAndIsStillMade) {
  permit = shared->try_reserve("key", 6);
  redis.freeze();
  async_settle(executor(), permit, 2, keep_settled());
  cancel(0);
  run_ready();
  EXPECT_EQ(is_settled, false);
  EXPECT_FALSE(permit.is_open());
  redis.thaw();
  EXPECT_EQ(used_in_the_end(), 2);
}

TEST_F(AsioOnRedis, AContextThatIsDestroyedFirstCallsNoHandlerAndKeepsNoPermit) {
  redis.freeze();
  calls().async_try_acquire("key", 1, keep_decision(0));
  calls().async_try_reserve("key", 2, keep_permit(1));
  waits().async_reserve("key", 4, keep_permit(2));
  context.reset();
  redis.thaw();
  EXPECT_EQ(used_in_the_end(), 1);
  EXPECT_TRUE(reasons.empty());
}

TEST_F(AsioOnRedis, WaitersEnterRetryAndSettleWithoutBlockingAndGoInOrder) {
  redis.freeze();
  waits().async_reserve("key", 9, keep_permit());
  thaw_and_run();
  waits().async_acquire("key", 5, keep_decision(0));
  run_until([&] { return throttle->waiting() == 1; });

  redis.freeze();
  waits().async_acquire("key", 1, keep_decision(1));
  waits().async_acquire("key", 11, keep_decision(2));
  run_ready();
  redis.thaw();
  run_until([&] { return throttle->waiting() == 2 && reasons.size() == 2; });
  EXPECT_EQ(last.reason, Reason::invalid_cost);

  redis.freeze();
  throttle->wake();
  async_settle(executor(), permit, 0, keep_settled(2));
  thaw_and_run();
  EXPECT_EQ(is_settled, true);
  EXPECT_EQ(reasons.size(), 4U);
  EXPECT_EQ(last.remaining, 4);
}

TEST_F(AsioOnRedis, AWaiterThatIsCancelledAsItEntersIsChargedOrCancelled) {
  for (int call = 0; call < 2; ++call) {
    redis.freeze();
    waits().async_acquire("key", 6, keep_decision());
    cancel(0);
    thaw_and_run();
  }
  EXPECT_EQ(reasons, (Reasons{Reason::admitted, Reason::cancelled}));
  EXPECT_EQ(shared->used("key"), 6);
}

TEST_F(AsioOnRedis, AThrottleThatIsDestroyedInRoundTripsLeavesEachChargedOrCancelled) {
  ASSERT_TRUE(shared->allow_n("key", 10) && shared->allow_n("full", 10));
  waits().async_acquire("key", 6, keep_decision(0));
  run_until([&] { return throttle->waiting() == 1; });
  ASSERT_TRUE(shared->reset("key"));

  redis.freeze();
  throttle->wake();
  waits().async_acquire("full", 1, keep_decision(1));
  run_ready();
  throttle.reset();
  thaw_and_run();
  std::sort(reasons.begin(), reasons.end());
  EXPECT_EQ(reasons, (Reasons{Reason::admitted, Reason::cancelled}));
  EXPECT_EQ(shared->used("key"), 6);
}

TEST_F(AsioOnRedis, WaitersOnSeveralThreadsAreEachAnsweredOnceAndOnlyTheAdmittedAreCharged) {
  std::atomic<int> admitted = 0;
  std::atomic<int> cancelled = 0;
  const std::function<void(Decision)> count = [&](Decision decision) {
    admitted += decision.reason == Reason::admitted ? 1 : 0;
    cancelled += decision.reason == Reason::cancelled ? 1 : 0;
  };
  {
    auto work = asio::make_work_guard(executor());
    const std::jthread runners[]{std::jthread{[&] { context->run(); }},
                                 std::jthread{[&] { context->run(); }}};
    for (int call = 0; call < 100; ++call) {
      waits().async_acquire("key", 1,
                            asio::bind_cancellation_slot(asio::cancellation_slot{}, count));
      throttle->wake();
      if (call % 10 == 0) static_cast<void>(shared->used("key"));  // lets some replies come
    }
    throttle.reset();
    work.reset();
  }
  EXPECT_EQ(admitted, 10);
  EXPECT_EQ(cancelled, 90);
  EXPECT_EQ(shared->used("key"), 10);
}

class BeastOnRedis : public AsioOnRedis {
 protected:
  using Limit = http::BeastMiddleware<AnyLimiter>;

  void admit_while_paused() {
    redis.freeze();
    limit.async_admit(executor(), request, {}, response,
                      [this](Limit::Admission answer) { admission.emplace(std::move(answer)); });
    thaw_and_run();
  }

  static constexpr const char* client = "0.0.0.0";
  const Limit limit{any, {.refund_failed = true}};
  boost::beast::http::request<boost::beast::http::string_body> request;
  Limit::Response response;
  std::optional<Limit::Admission> admission;
};

#if BOOST_VERSION >= 108600
TEST_F(BeastOnRedis, EveryOperationEndsByCancelAfter) {
  Reasons ended;
  const auto soon = [&] {
    return asio::cancel_after(5ms, [&](const auto& result) {
      if constexpr (requires { result.decision(); }) {
        ended.push_back(result.decision().reason);
      } else if constexpr (requires { result.reason; }) {
        ended.push_back(result.reason);
      } else {
        ended.push_back(result ? Reason::admitted : Reason::cancelled);
      }
    });
  };
  Permit<> reserved = shared->try_reserve("key", 1);
  RateLimiter spent{Rate{1, 1h}};
  Throttle waiting{spent};
  ConcurrencyLimiter full{1};
  ASSERT_TRUE(spent.allow());
  const Slot slot = full.try_enter();
  const AsyncLimiter calls{executor(), *shared};
  redis.freeze();
  calls.async_try_reserve("key", soon());
  async_settle(executor(), reserved, 0, soon());
  AsyncThrottle{executor(), waiting}.async_acquire(soon());
  AsyncThrottle{executor(), waiting}.async_reserve(soon());
  AsyncConcurrencyLimiter{executor(), full}.async_enter(soon());
  while (ended.size() < 5) {
    context->run_one();
  }
  EXPECT_EQ(ended, Reasons(5, Reason::cancelled));

  // These two have to learn whether they were charged.
  calls.async_try_acquire("key", soon());
  limit.async_admit(executor(), request, {}, response, soon());
  thaw_and_run();
  EXPECT_EQ(ended.size(), 7U);
}
#endif

TEST_F(BeastOnRedis, ADenialIsReadyToWrite) {
  ASSERT_TRUE(shared->allow_n(client, 10));
  admit_while_paused();
  EXPECT_FALSE(*admission);
  EXPECT_EQ(response.result_int(), 429U);
  EXPECT_TRUE(response.has_content_length());
}

TEST_F(BeastOnRedis, FinishingAFailureRefundsWithoutBlocking) {
  admit_while_paused();
  EXPECT_EQ(shared->used(client), 1);
  redis.freeze();
  response.result(500);
  admission->finish(response);
  EXPECT_EQ(response["X-RateLimit-Remaining"], "10");
  redis.thaw();
  EXPECT_EQ(used_in_the_end(client), 0);
}

TEST_F(BeastOnRedis, DroppingAnAdmissionRefundsWithoutBlocking) {
  admit_while_paused();
  EXPECT_EQ(shared->used(client), 1);
  redis.freeze();
  admission.reset();
  redis.thaw();
  EXPECT_EQ(used_in_the_end(client), 0);
}

}  // namespace
}  // namespace sluice::testing
