#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <stdexcept>

#include <sluice/algorithm/fixed_window.hpp>
#include <sluice/core/try_acquire_all.hpp>
#include <sluice/keyed/for_key.hpp>
#include <sluice/lock/atomic.hpp>
#include <sluice/rate_limiter.hpp>

#include "support/keyed_fixture.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class AcrossLimiters : public KeyedFixture {
 protected:
  RateLimiter<FixedWindow, ManualClock, Atomic> global{Rate{10, 1min}, clock()};
};
INSTANTIATE_TEST_SUITE_P(, AcrossLimiters, ::testing::ValuesIn(every_keyed_type()),
                         KeyedFixture::name);

TEST_P(AcrossLimiters, AnAdmissionChargesAllAndNamesTheLeastShareLeft) {
  const auto keyed = make(per(5, 1s));
  const Decision decision = try_acquire_all(3, ForKey{*keyed, Id{1}}, global);
  EXPECT_TRUE(decision);
  EXPECT_EQ(decision.limit_index, 0);
  EXPECT_EQ(decision.remaining, 2);
  EXPECT_EQ(decision.reset_after, 1min);
  EXPECT_EQ(keyed->used(1), 3);
  EXPECT_EQ(global.used(), 3);
}

TEST_P(AcrossLimiters, ADenialByTheLastLeavesNoTraceInTheOthers) {
  const auto keyed = make(per(5, 1h));
  ASSERT_TRUE(global.allow_n(9));
  const Decision denial = try_acquire_all(2, ForKey{*keyed, Id{1}}, ForKey{*keyed, Id{2}}, global);
  EXPECT_FALSE(denial);
  EXPECT_EQ(denial.limit_index, 2);
  EXPECT_EQ(denial.retry_after, 1min);
  EXPECT_EQ(denial.reset_after, 1min);
  EXPECT_EQ(keyed->size(), 0U);
}

TEST_P(AcrossLimiters, ADenialByTheFirstChargesNoOtherAndNamesTheLongestWait) {
  const auto keyed = make(per(5, 1s));
  ASSERT_TRUE(keyed->allow_n(1, 5));
  EXPECT_EQ(try_acquire_all(1, ForKey{*keyed, Id{1}}, global).limit_index, 0);
  EXPECT_EQ(global.used(), 0);
  ASSERT_TRUE(global.allow_n(10));
  EXPECT_EQ(try_acquire_all(1, ForKey{*keyed, Id{1}}, global).retry_after, 1min);
}

TEST_P(AcrossLimiters, ACostThatOneCanNeverAdmitChargesNone) {
  const auto keyed = make(per(50, 1s));
  for (const Cost cost : {11, -1}) {
    EXPECT_EQ(try_acquire_all(cost, ForKey{*keyed, Id{1}}, global).reason, Reason::invalid_cost);
  }
  EXPECT_EQ(keyed->used(1), 0);
}

/// Admits every call, and throws when a charge is given back.
struct FailsToRefund {
  struct Charge final : Reservation<Cost> {
    bool settle(const Cost& /*actual*/) override { throw std::runtime_error{"refund"}; }
  };

  static bool allow() { return true; }
  static bool allow_n(Cost /*cost*/) { return true; }
  static Decision peek(Cost /*cost*/) { return {.allowed = true, .reason = Reason::admitted}; }
  static Decision try_acquire(Cost cost) { return peek(cost); }
  static Permit<> try_reserve(Cost cost) { return {peek(cost), std::make_unique<Charge>()}; }
};

struct FailsToAcquire : FailsToRefund {
  static Decision try_acquire(Cost /*cost*/) { throw std::logic_error{"acquire"}; }
};

TEST_P(AcrossLimiters, ARefundThatThrowsDoesNotStopTheOthers) {
  const auto keyed = make(per(5, 1h));
  ASSERT_TRUE(global.allow_n(10));
  EXPECT_EQ(try_acquire_all(1, FailsToRefund{}, ForKey{*keyed, Id{1}}, global).limit_index, 2);
  EXPECT_EQ(keyed->used(1), 0);
  EXPECT_THROW(static_cast<void>(
                   try_acquire_all(1, FailsToRefund{}, ForKey{*keyed, Id{1}}, FailsToAcquire{})),
               std::logic_error);
  EXPECT_EQ(keyed->used(1), 0);
}

}  // namespace
}  // namespace sluice::testing
