#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <thread>

#include <sluice/algorithm/fixed_window.hpp>
#include <sluice/core/try_acquire_all.hpp>
#include <sluice/keyed/for_key.hpp>
#include <sluice/rate_limiter.hpp>

#include "core/subject.hpp"
#include "support/keyed_fixture.hpp"
#include "support/race.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

constexpr int rounds = 200;

bool is_shared(const LimiterType& type) {
  return type.lock != LockKind::none;
}

auto shared_subjects(bool (*predicate)(const LimiterType&)) {
  return ::testing::ValuesIn(subjects_where(predicate, every_shared_keyed_type()));
}

class RacingPermits : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, RacingPermits, shared_subjects([](const LimiterType& type) {
                           return is_shared(type) && has_lock(type);
                         }),
                         ::testing::PrintToStringParamName());

TEST_P(RacingPermits, LeaveExactlyWhatWasSettledWhileTheRuleChanges) {
  const auto limiter = make(1'000, 1s);
  std::atomic<Cost> kept = 0;
  race([&](int thread) {
    for (int round = 0; round < rounds; ++round) {
      if (thread == 0) limiter->reconfigure(per(1'000 + round, 1s));
      Permit<> permit = limiter->try_reserve(3);
      if (round % 7 == 0) kept += limiter->try_acquire_up_to(2);
      if (permit.settle(round % 5)) kept += round % 5;
    }
  });
  EXPECT_GT(kept, 900);
  EXPECT_EQ(limiter->used(), kept);
}

class RacingCalls : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, RacingCalls, shared_subjects(is_shared),
                         ::testing::PrintToStringParamName());

TEST_P(RacingCalls, ShareOutExactlyTheLimitAndKeepTheLongestBlock) {
  const auto limiter = make(1'000, 1s);
  std::atomic<Cost> granted = 0;
  race([&](int thread) {
    for (int round = 0; round < rounds; ++round) {
      granted += limiter->try_acquire_up_to(7);
    }
    for (int round = 0; round < rounds; ++round) {
      limiter->block_for(1min + round * 1s + thread * 1ms);
      if (can_overdraw(GetParam().type)) limiter->charge(1);
    }
  });
  EXPECT_EQ(granted, 1'000);
  EXPECT_EQ(limiter->used(), 1'000 + (can_overdraw(GetParam().type) ? rounds * thread_count : 0));
  EXPECT_EQ(limiter->peek(1).retry_after, 1min + (rounds - 1) * 1s + (thread_count - 1) * 1ms);
}

class RacingKeys : public KeyedFixture {};
INSTANTIATE_TEST_SUITE_P(, RacingKeys, ::testing::ValuesIn(every_shared_keyed_type()),
                         KeyedFixture::name);

TEST_P(RacingKeys, KeepNoChargeThatTheGlobalLimitDenied) {
  const auto keyed = make(per(100, 1s), {.max_keys = 16});
  const auto global = make_limiter({kind(), LockKind::atomic}, per(300, 1s), clock());
  std::atomic<Cost> admitted = 0;
  race([&](int thread) {
    for (int round = 0; round < rounds; ++round) {
      const auto key = static_cast<Id>(round + thread) % 24;
      if (try_acquire_all(1, ForKey{*keyed, key}, *global)) ++admitted;
      if (round % 50 == 0) keyed->shrink_to_fit();
    }
  });
  Cost charged = 0;
  keyed->for_each([&](Id /*key*/, Cost used) { charged += used; });
  EXPECT_EQ(admitted, 300);
  EXPECT_EQ(charged, 300);
}

TEST(FreedQuota, IsSeenByTheNextCallWhileOthersAreDeniedWithoutTheLock) {
  RateLimiter<FixedWindow> limiter{Rate{2, 24h}};
  ASSERT_TRUE(limiter.allow());
  std::atomic<bool> is_done{false};
  const auto free_and_take = [&] {
    for (Cost round = 0; round < 2000; ++round) {
      Permit<> permit = limiter.try_reserve();
      EXPECT_FALSE(limiter.allow());
      EXPECT_TRUE(permit.refund());
      EXPECT_TRUE(limiter.allow());
      EXPECT_FALSE(limiter.allow());
      limiter.reconfigure(Rate{3 + round, 24h});
    }
    is_done = true;
  };
  race(
      [&](int thread) {
        if (thread == 0) free_and_take();
        while (!is_done) {
          EXPECT_FALSE(limiter.allow_n(2));  // there is never more than 1 left
          std::this_thread::yield();
        }
      },
      3);
}

}  // namespace
}  // namespace sluice::testing
