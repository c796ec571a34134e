#include <gtest/gtest.h>

#include <chrono>
#include <limits>

#include "core/subject.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class NewRule : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, NewRule, ::testing::ValuesIn(subjects_where(has_lock)),
                         ::testing::PrintToStringParamName());

TEST_P(NewRule, KeepsTheUsageUnderALowerAndAHigherLimit) {
  const auto limiter = make(10, 1s);
  ASSERT_TRUE(limiter->allow_n(8));
  limiter->reconfigure(per(5, 1s));
  EXPECT_EQ(limiter->remaining(), 0);
  limiter->reconfigure(per(20, 1s));
  EXPECT_EQ(limiter->remaining(), 12);
}

TEST_P(NewRule, TheSameOneAgainAndAgainRefillsNothing) {
  const auto reapplied = make(10, 1s);
  const auto untouched = make(10, 1s);
  for (int step = 0; step < 400; ++step) {
    reapplied->reconfigure(per(10, 1s));
    ASSERT_EQ(reapplied->try_acquire(1), untouched->try_acquire(1));
    clock().advance(7ms);
  }
}

TEST_P(NewRule, ALongerWindowRevivesNothing) {
  const auto limiter = make(10, 1s);
  ASSERT_TRUE(limiter->allow_n(10));
  clock().advance(3s);
  limiter->reconfigure(per(10, 1h));
  EXPECT_EQ(limiter->used(), 0);
}

TEST_P(NewRule, KeepsTheUsageInTheLastNanosecondOfTheNewWindow) {
  const auto limiter = make(1'000'000, 720h);
  ASSERT_TRUE(limiter->allow_n(1'000'000));
  clock().set(1'080h - 1ns);
  const Cost before = limiter->used();
  limiter->reconfigure(per(1'000'000, 360h));
  EXPECT_EQ(limiter->used(), before);
}

TEST_P(NewRule, LeavesABlockInForce) {
  const auto limiter = make(10, 1s);
  limiter->block_for(30s);
  limiter->reconfigure(per(20, 1ms));
  EXPECT_EQ(limiter->peek(1).retry_after, 30s);
}

class Blocks : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, Blocks, ::testing::ValuesIn(subjects_where(is_any)),
                         ::testing::PrintToStringParamName());

TEST_P(Blocks, OneDeniesToTheNanosecondAndIsNeverShortened) {
  const auto limiter = make(10, 1s);
  for (const Duration length : {Duration{30s}, Duration{1s}, Duration::min()}) {
    limiter->block_for(length);
  }
  clock().set(30s - 1ns);
  EXPECT_EQ(limiter->try_acquire(1), (Decision{.reason = Reason::blocked,
                                               .limit = 10,
                                               .window = 1s,
                                               .retry_after = 1ns,
                                               .reset_after = 1ns}));
  EXPECT_EQ(limiter->try_acquire_up_to(5), 0);
  EXPECT_TRUE(limiter->try_acquire(0));
  clock().set(30s);
  EXPECT_TRUE(limiter->allow_n(10));
}

TEST_P(Blocks, OneForEverEndsOnlyWithAReset) {
  const auto limiter = make(10, 1s);
  clock().set(-1h);
  limiter->block_for(never);
  clock().set(Duration::max() - 1min);
  EXPECT_EQ(limiter->try_acquire(1).retry_after, never);
  limiter->reset();
  EXPECT_TRUE(limiter->allow());
}

class UpTo : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, UpTo, ::testing::ValuesIn(subjects_where(is_any)),
                         ::testing::PrintToStringParamName());

TEST_P(UpTo, GrantsWhatThereIsForAnyCost) {
  const auto limiter = make(10, 1s);
  EXPECT_EQ(limiter->try_acquire_up_to(std::numeric_limits<Cost>::min()), 0);
  EXPECT_EQ(limiter->try_acquire_up_to(3), 3);
  EXPECT_EQ(limiter->try_acquire_up_to(std::numeric_limits<Cost>::max()), 7);
  EXPECT_EQ(limiter->try_acquire_up_to(1), 0);
  EXPECT_EQ(limiter->used(), 10);
}

class Charges : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, Charges, ::testing::ValuesIn(subjects_where(can_overdraw)),
                         ::testing::PrintToStringParamName());

TEST_P(Charges, CountPastTheLimitAndDuringABlock) {
  const auto limiter = make(10, 1s);
  limiter->block_for(1ms);
  limiter->charge(25);
  limiter->charge(-25);
  EXPECT_EQ(limiter->used(), 25);
  clock().advance(limiter->peek(1).retry_after - 1ns);
  EXPECT_FALSE(limiter->allow());
  clock().advance(1ns);
  EXPECT_TRUE(limiter->allow());
}

TEST_P(Charges, HugeOnesNeverOverflow) {
  for (const Duration window : {Duration{1us}, Duration{1s}, Rate::max_window}) {
    const auto limiter = make(10, window);
    for (int round = 0; round < 20; ++round) {
      limiter->charge(std::numeric_limits<Cost>::max());
      ASSERT_GE(limiter->used(), std::numeric_limits<int>::max());
      ASSERT_GT(limiter->try_acquire(1).retry_after, 0s);
      clock().advance(window / 3);
    }
  }
}

}  // namespace
}  // namespace sluice::testing
