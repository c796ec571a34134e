#include <sluice/asio.hpp>

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <sluice/clock/manual_clock.hpp>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;
namespace asio = boost::asio;

class AsyncSlots : public ::testing::Test {
 protected:
  using Hosts = KeyedConcurrencyLimiter<std::string>;

  std::function<void(Slot)> keep() {
    return [this](Slot slot) { slots.push_back(std::move(slot)); };
  }

  void run_ready() {
    context->restart();
    context->poll();
  }

  asio::cancellation_signal signal;
  std::optional<asio::io_context> context{std::in_place};
  ManualClock clock;
  std::optional<Hosts> hosts{std::in_place, 2, Hosts::Options{}, clock};
  AsyncConcurrencyLimiter<Hosts> waits{context->get_executor(), *hosts};
  std::vector<Slot> slots;
};

TEST_F(AsyncSlots, ComeInOrderOrTimeOut) {
  waits.async_enter("a", 2, keep());
  waits.async_enter_for("a", 2, 1s, keep());
  waits.async_enter_for("a", 2s, keep());
  EXPECT_TRUE(slots.empty());
  run_ready();
  clock.advance(1s);
  run_ready();
  ASSERT_EQ(slots.size(), 2U);
  EXPECT_EQ(slots[1].decision().reason, Reason::timed_out);
  slots[0].release();
  run_ready();
  ASSERT_EQ(slots.size(), 3U);
  EXPECT_EQ(slots[2].units(), 1);
}

TEST_F(AsyncSlots, ACancellationAfterTheReleaseLeaksNothing) {
  Slot held = hosts->try_enter("a", 2);
  waits.async_enter("a", asio::bind_cancellation_slot(signal.slot(), keep()));
  held.release();
  signal.emit(asio::cancellation_type::terminal);
  run_ready();
  ASSERT_EQ(slots.size(), 1U);
  EXPECT_EQ(slots[0].decision().reason, Reason::cancelled);
  EXPECT_EQ(hosts->size(), 0U);
}

TEST_F(AsyncSlots, ThatNoHandlerEverGetsAreFreedWithTheContext) {
  Slot held = hosts->try_enter("a", 2);
  waits.async_enter("a", 2, keep());
  waits.async_enter("b", keep());
  held.release();
  EXPECT_FALSE(
      hosts->try_enter("a").decision());  // This serves the waiter, whose handler has not run.
  EXPECT_EQ(hosts->size(), 2U);
  waits = {asio::any_io_executor{}, *hosts};
  context.reset();
  EXPECT_EQ(hosts->size(), 0U);
}

TEST_F(AsyncSlots, ABusyKeyCannotKeepItsPlaceInAFullTableFromAWaiter) {
  Hosts one_host{1, {.max_keys = 1}, clock};
  const AsyncConcurrencyLimiter turns{context->get_executor(), one_host};
  Slot held = one_host.try_enter("busy");
  turns.async_enter("busy", keep());
  turns.async_enter("new", keep());
  held.release();
  EXPECT_EQ(one_host.try_enter("other").decision().reason, Reason::table_full);
  run_ready();
  EXPECT_EQ(one_host.in_flight("new"), 1);
  ASSERT_EQ(slots.size(), 1U);
  slots[0].release();
  run_ready();
  EXPECT_EQ(one_host.in_flight("busy"), 1);
}

TEST_F(AsyncSlots, TheLimitersEndCancelsItsWaitsAndLeavesItsSlotsValid) {
  waits.async_enter("a", 2, keep());
  waits.async_enter("a", keep());
  hosts.reset();
  run_ready();
  ASSERT_EQ(slots.size(), 2U);
  EXPECT_EQ(slots[0].units(), 2);
  EXPECT_EQ(slots[1].decision().reason, Reason::cancelled);
}

TEST_F(AsyncSlots, ServeCoroutinesOneAtATime) {
  ConcurrencyLimiter uploads{1};
  const AsyncConcurrencyLimiter turns{context->get_executor(), uploads};
  std::string order;
  const auto upload = [&](char name) -> asio::awaitable<void> {
    const Slot slot = co_await turns.async_enter(asio::use_awaitable);
    order += name;
    co_await asio::post(*context, asio::use_awaitable);
    order += name;
  };
  for (const char name : {'a', 'b', 'c'}) {
    asio::co_spawn(*context, upload(name), asio::detached);
  }
  context->run();
  EXPECT_EQ(order, "aabbcc");
}

}  // namespace
}  // namespace sluice::testing
