#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/subject.hpp"
#include "support/model.hpp"
#include "support/traffic.hpp"

// Thousands of open permits, so that refunds reach far back in a log and in the ledger.
namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

bool is_on_mutex(const LimiterType& type) {
  return type.lock == LockKind::mutex && !type.through_any_algorithm;
}

class ManyPermits : public SubjectFixture {};
INSTANTIATE_TEST_SUITE_P(, ManyPermits, ::testing::ValuesIn(subjects_where(is_on_mutex, {})),
                         ::testing::PrintToStringParamName());

TEST_P(ManyPermits, SettledInAnyOrderWhileOthersExpireDecideAsTheModelDoes) {
  struct Held {
    Permit<> permit;
    int admission;
    Cost cost;
  };
  if (kind() == Kind::window) GTEST_SKIP() << "the model does not share entries, as this would";
  const Rule rule{.kind = kind(), .limit = 4000, .window = 3ms, .burst = 40'000};
  const auto limiter = make_subject(GetParam(), rule, clock());
  Model model{rule};
  Traffic traffic{rule, 1};
  std::vector<Held> held;
  for (int step = 0; step < 9000; ++step) {
    clock().advance(step == 6000 ? Duration{2ms} : Duration{traffic.below(1500)});
    const Duration now = clock().now().time_since_epoch();
    if (held.size() < 1500 || traffic.below(2) == 0) {
      const Cost cost = 1 + traffic.below(3);
      if (Permit<> permit = limiter->try_reserve(cost)) {
        model.charge(now, cost);
        held.push_back({std::move(permit), model.newest(), cost});
      }
    } else {
      const std::int64_t index = traffic.below(3) == 0 ? std::ssize(held) - 1 - traffic.below(2)
                                                       : traffic.below(std::ssize(held));
      std::swap(held[static_cast<std::size_t>(index)], held.back());
      const Cost actual = traffic.below(held.back().cost + 1);
      ASSERT_TRUE(held.back().permit.settle(actual));
      model.settle(now, held.back().admission, held.back().cost, actual);
      held.pop_back();
    }
    if (step % 16 == 0) {
      ASSERT_EQ(limiter->used(), model.used(now)) << step;
    }
    if (step % 256 == 0) {
      const Cost cost = model.remaining(now) + 1 + traffic.below(2) * traffic.below(500);
      ASSERT_EQ(limiter->peek(cost), model.peek(now, cost)) << step;
    }
  }
}

TEST_P(ManyPermits, WithTheOldestRefundedADenialWaitsForTheNext) {
  const Rule rule{.kind = kind(), .limit = 2000, .window = 1s};
  const auto limiter = make_subject(GetParam(), rule, clock());
  const auto now = [&] { return clock().now().time_since_epoch(); };
  Model model{rule};
  Permit<> oldest = limiter->try_reserve(1);
  model.charge(now(), 1);
  const int admission = model.newest();
  for (int call = 1; call < 2000; ++call) {
    clock().advance(1us);
    ASSERT_TRUE(limiter->try_reserve(1));
    model.charge(now(), 1);
  }
  ASSERT_TRUE(oldest.refund());
  model.settle(now(), admission, 1, 0);
  const Cost one_too_many = model.remaining(now()) + 1;
  EXPECT_EQ(limiter->peek(one_too_many), model.peek(now(), one_too_many));
}

TEST_P(ManyPermits, AllRefundedOldestFirstLeaveNothing) {
  const auto limiter = make(1'000'000, 1h);
  std::vector<Permit<>> permits;
  for (int index = 0; index < 5000; ++index) {
    permits.push_back(limiter->try_reserve(2));
  }
  for (std::size_t index = 0; index < permits.size(); ++index) {
    ASSERT_TRUE(permits[index].refund());
    ASSERT_EQ(limiter->used(), 2 * static_cast<Cost>(permits.size() - 1 - index));
  }
  EXPECT_EQ(limiter->peek(0).reset_after, 0s);
}

}  // namespace
}  // namespace sluice::testing
