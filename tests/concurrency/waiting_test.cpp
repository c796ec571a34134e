#include <sluice/concurrency/concurrency_limiter.hpp>

#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <future>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <sluice/clock/manual_clock.hpp>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class SlotWaits : public ::testing::Test {
 protected:
  /// Starts a wait on another thread, and returns once it is in its line.
  template <class Wait>
  std::future<Slot> in_line(Wait wait) {
    const std::size_t before = uploads.waiting() + hosts.waiting();
    std::future<Slot> result = std::async(std::launch::async, wait);
    while (uploads.waiting() + hosts.waiting() == before) {
      std::this_thread::yield();
    }
    return result;
  }

  ManualClock clock;
  ConcurrencyLimiter uploads{3, {.max_waiters = 3}, clock};
  KeyedConcurrencyLimiter<std::string> hosts{1, {.max_keys = 2}, clock};
};

TEST_F(SlotWaits, AreServedInOrderAndNobodyJumpsTheLine) {
  Slot two = uploads.enter(2);
  auto large = in_line([&] { return uploads.enter(3); });
  auto small = in_line([&] { return uploads.enter(); });
  EXPECT_EQ(uploads.peek().reason, Reason::over_limit);
  EXPECT_EQ(uploads.try_enter().decision().reason, Reason::over_limit);
  EXPECT_TRUE(uploads.enter(0));
  two.release();
  Slot all = large.get();
  EXPECT_EQ(all.units(), 3);
  EXPECT_EQ(uploads.waiting(), 1U);
  all.release();
  EXPECT_EQ(small.get().units(), 1);
  EXPECT_TRUE(uploads.try_enter(3));
}

TEST_F(SlotWaits, EndAtTheirDeadlineAndNoSooner) {
  Slot all = uploads.enter(3);
  EXPECT_EQ(uploads.enter_for(0s).decision().reason, Reason::timed_out);
  auto head = in_line([&] { return uploads.enter_for(2ms); });
  auto behind = in_line([&] { return uploads.enter_for(1, 1ms); });
  auto patient = in_line([&] { return uploads.enter_for(3, 3ms); });
  clock.advance(1ms);
  const Decision decision = behind.get().decision();
  EXPECT_EQ(decision.reason, Reason::timed_out);
  EXPECT_EQ(decision.retry_after, 1s);
  EXPECT_EQ(uploads.waiting(), 2U);
  clock.advance(1ms);
  EXPECT_EQ(head.get().decision().reason, Reason::timed_out);
  clock.advance(1ms - 1ns);
  all.release();
  EXPECT_TRUE(patient.get());
}

TEST_F(SlotWaits, ThatAreCancelledPassTheTurnOn) {
  const Slot two = uploads.enter(2);
  std::stop_source stop;
  auto large = in_line([&] { return uploads.enter(3, stop.get_token()); });
  auto small = in_line([&] { return uploads.enter(); });
  stop.request_stop();
  EXPECT_EQ(large.get().decision().reason, Reason::cancelled);
  EXPECT_TRUE(small.get());
  EXPECT_EQ(uploads.enter(stop.get_token()).decision().reason, Reason::cancelled);
  EXPECT_EQ(uploads.in_flight(), 2);
}

TEST_F(SlotWaits, AreBoundedAndFollowANewLimit) {
  const Slot all = uploads.enter(3);
  EXPECT_EQ(uploads.enter(4).decision().reason, Reason::invalid_cost);
  auto large = in_line([&] { return uploads.enter(3); });
  auto first = in_line([&] { return uploads.enter(); });
  auto second = in_line([&] { return uploads.enter(); });
  EXPECT_EQ(uploads.enter().decision().reason, Reason::queue_full);
  uploads.reconfigure(2);
  EXPECT_EQ(large.get().decision().reason, Reason::invalid_cost);
  uploads.reconfigure(5);
  const Slot kept = first.get();
  EXPECT_TRUE(kept);
  EXPECT_TRUE(second.get());
}

TEST_F(SlotWaits, OnOneKeyHoldUpNoOtherKey) {
  Slot first = hosts.enter("a");
  auto second = in_line([&] { return hosts.enter("a"); });
  EXPECT_TRUE(hosts.try_enter("b"));
  first.release();
  EXPECT_FALSE(hosts.try_enter("a").decision());
  EXPECT_TRUE(second.get());
  EXPECT_EQ(hosts.size(), 0U);
}

TEST_F(SlotWaits, ForAPlaceInAFullTableAreServedInOrder) {
  Slot first = hosts.enter("a");
  const Slot second = hosts.enter("b");
  EXPECT_EQ(hosts.try_enter("c").decision().reason, Reason::table_full);
  auto early = in_line([&] { return hosts.enter("c"); });
  auto late = in_line([&] { return hosts.enter("d"); });
  first.release();
  EXPECT_EQ(hosts.try_enter("a").decision().reason, Reason::table_full);
  Slot third = early.get();
  EXPECT_TRUE(third);
  EXPECT_EQ(hosts.waiting(), 1U);
  third.release();
  EXPECT_TRUE(late.get());
}

TEST_F(SlotWaits, ForAPlaceKeepTheirKeysTurnWhenAHigherCallerComesOrGoes) {
  for (const bool is_cancelled : {false, true}) {
    Slot first = hosts.enter("a");
    Slot second = hosts.enter("b");
    std::stop_source stop;
    auto early = in_line([&] { return hosts.enter("c"); });
    auto late = in_line([&] { return hosts.enter("d"); });
    auto urgent = in_line([&] {
      return hosts.enter("c", Wait{.priority = Priority::high, .stop = stop.get_token()});
    });
    if (is_cancelled) stop.request_stop();
    first.release();
    EXPECT_EQ(hosts.in_flight("c"), 1) << is_cancelled;
    second.release();
    static_cast<void>(late.get());
    EXPECT_EQ(urgent.get().units(), is_cancelled ? 0 : 1);
    EXPECT_TRUE(early.get());
  }
}

}  // namespace
}  // namespace sluice::testing
