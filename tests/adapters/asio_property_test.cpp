// Random calls on a Throttle against a plain queue that asks a twin limiter at every tick. The
// waits are asynchronous, so that one thread fixes the order of events.

#include <sluice/asio.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <random>
#include <utility>

#include <gtest/gtest.h>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/io_context.hpp>

#include "waiting/watched_limiter.hpp"

namespace sluice::testing {
namespace {

/// For each call that has ended, why and when.
using Outcomes = std::map<std::size_t, std::pair<Reason, Duration::rep>>;

constexpr std::chrono::milliseconds tick{100};
constexpr std::size_t longest_line = 4;

struct PollingQueue {
  struct Call {
    std::size_t number;
    Cost cost;
    Duration deadline;
  };

  [[nodiscard]] Duration now() const { return twin.clock().now().time_since_epoch(); }
  [[nodiscard]] bool is_hopeless(const Call& call) const {
    return now() + twin.peek(call.cost).retry_after > call.deadline;
  }

  bool end(const Call& call, Reason reason) {
    outcomes[call.number] = {reason, now().count()};
    return true;
  }

  void join(const Call& call) {
    if (is_hopeless(call)) {
      end(call, Reason::timed_out);
    } else if (line.size() == longest_line) {
      end(call, Reason::queue_full);
    } else {
      line.push_back(call);
    }
  }

  void cancel(std::size_t number) {
    line.remove_if(
        [&](const Call& call) { return call.number == number && end(call, Reason::cancelled); });
  }

  void serve() {
    for (; !line.empty(); line.pop_front()) {
      const Call& head = line.front();
      const bool is_admitted = twin.allow_n(head.cost);
      if (!is_admitted && !is_hopeless(head)) break;
      end(head, is_admitted ? Reason::admitted : Reason::timed_out);
    }
    line.remove_if(
        [&](const Call& call) { return call.deadline <= now() && end(call, Reason::timed_out); });
  }

  LogLimiter twin;
  std::list<Call> line{};
  Outcomes outcomes{};
};

TEST(WaitingProperty, EveryCallEndsWhenAndHowItWouldInAQueueThatPolls) {
  std::map<Reason, int> seen;
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random{seed};
    const auto below = [&](std::size_t bound) { return static_cast<Cost>(random() % bound); };
    std::deque<boost::asio::cancellation_signal> signals;
    boost::asio::io_context context;
    ManualClock clock;
    WatchedLimiter limiter{per_second(10), clock};
    Throttle throttle{limiter, {.max_waiters = longest_line}};
    const AsyncThrottle waits{context.get_executor(), throttle};
    PollingQueue model{LogLimiter{per_second(10), clock}};
    Outcomes outcomes;

    for (int step = 0; step < 300; ++step) {
      const Cost action = below(20);
      if (action < 5 || signals.empty()) {
        const std::size_t number = signals.size();
        const Cost cost = 1 + below(10);
        const Duration timeout = tick * below(30);
        const std::function<void(Decision)> record = [&, number](Decision decision) {
          outcomes[number] = {decision.reason, model.now().count()};
        };
        waits.async_acquire_for(
            cost, timeout,
            boost::asio::bind_cancellation_slot(signals.emplace_back().slot(), record));
        model.join({number, cost, model.now() + timeout});
      } else if (action == 5) {
        const std::size_t number =
            signals.size() - 1 - random() % std::min(signals.size(), longest_line);
        signals[number].emit(boost::asio::cancellation_type::partial);
        model.cancel(number);
      } else if (action == 6) {
        throttle.reset();
        model.twin.reset();
      } else if (action == 7) {
        const SlidingLog rule = per_second(10 + below(10));
        throttle.reconfigure(rule);
        model.twin.reconfigure(rule);
      } else if (action == 8) {
        const Duration length = tick * below(8);
        throttle.block_for(length);
        model.twin.block_for(length);
      } else {
        clock.advance(tick);
      }
      model.serve();
      context.restart();
      context.poll();
      ASSERT_EQ(outcomes, model.outcomes) << "seed " << seed << ", step " << step;
      ASSERT_EQ(limiter.used(), model.twin.used()) << "seed " << seed << ", step " << step;
    }
    for (const auto& outcome : outcomes) {
      ++seen[outcome.second.first];
    }
  }
  EXPECT_EQ(seen.size(), 4U) << "admitted, timed out, cancelled and turned away must all occur";
}

}  // namespace
}  // namespace sluice::testing
