#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdint>
#include <latch>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include <sluice/sluice.hpp>

#include "support/model.hpp"
#include "support/race.hpp"
#include "support/refusal.hpp"
#include "support/traffic.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

using Leased = LeasedLimiter<AnyAlgorithm, ManualClock>;

/// Takes all that the limiter will give, in few calls.
template <class L>
Cost drain(L& limiter) {
  Cost total = 0;
  for (Cost cost = Cost{1} << 20; cost > 0; cost /= 2) {
    if (limiter.allow_n(cost)) total += cost;
  }
  return total;
}

/// What was admitted at one reading of the clock.
struct Moment {
  Duration time;
  Cost admitted;
  bool was_drained;
};

class LeasedRule : public ::testing::TestWithParam<Kind> {
 protected:
  // Large enough that each lease gets a batch on a machine of many cores.
  static constexpr Cost limit = 40'000;
  static constexpr Cost slack = 4096;
  static constexpr Duration window = 1s;

  static Rule rule(Cost quota = limit) {
    return {.kind = GetParam(), .limit = quota, .window = window};
  }

  ManualClock& clock() { return clock_; }

  Leased make(Cost quota = limit, Leased::Options options = {.slack = slack}) {
    const AnyAlgorithm algorithm{
        name_of(GetParam()), Rate{quota, window}, {.buckets = rule().buckets}};
    return Leased{algorithm, options, clock_};
  }

  /// Light moments leave leases behind, and heavy ones fight for the last of the quota.
  std::vector<Moment> run_traffic(Leased& limiter, std::uint64_t seed) {
    constexpr int threads = 4;
    Traffic pace{rule(), seed};
    std::vector<Moment> moments;
    std::atomic<Cost> admitted{0};
    Cost largest = 5;
    std::barrier end_of_moment{
        threads, [&]() noexcept {
          const bool drains = pace.below(3) == 0;
          if (drains) admitted += drain(limiter);
          moments.push_back({clock_.now().time_since_epoch(), admitted.exchange(0), drains});
          clock_.advance(pace.step_forward(window));
          largest = pace.below(3) == 0 ? limit / 40 : 5;
        }};
    const auto call = [&](int thread) {
      Traffic costs{rule(), seed * 100 + static_cast<std::uint64_t>(thread)};
      for (int moment = 0; moment < 200; ++moment) {
        for (int calls = 0; calls < 20; ++calls) {
          const Cost cost = 1 + costs.below(largest);
          if (limiter.allow_n(cost)) admitted.fetch_add(cost, std::memory_order_relaxed);
        }
        end_of_moment.arrive_and_wait();
      }
    };
    race(call, threads);
    return moments;
  }

  /// The most that the algorithm alone admits from one reading to another that is `span` later.
  static Cost most_in(Duration span) {
    switch (GetParam()) {
      case Kind::bucket: return limit + limit * span / window;
      case Kind::log:
      case Kind::window:
      case Kind::strict_ring: return limit * (span / window + 1);
      case Kind::ring: return limit * ((span + window / rule().buckets) / window + 1);
      default: return limit * ((span + window - 1ns) / window + 1);
    }
  }

  /// Whether admitting so much in the last `span`, less what may lapse in it, explains a denial.
  static bool explains_denial(Cost admitted, Duration span) {
    switch (GetParam()) {
      case Kind::bucket: return admitted + slack * (span / window) >= most_in(span) - 1;
      case Kind::weighted:
      case Kind::strict_ring:
        return span < 2 * window && admitted + slack * (span / window) >= limit;
      default: return span < window && admitted >= limit;
    }
  }

 private:
  ManualClock clock_;
};

INSTANTIATE_TEST_SUITE_P(Every, LeasedRule, ::testing::ValuesIn(every_kind()),
                         [](const auto& test) { return std::string{name_of(test.param)}; });

TEST_P(LeasedRule, NoSpanAdmitsMoreThanTheSlackAboveTheAlgorithmsBound) {
  Leased limiter = make();
  ASSERT_GT(limiter.slack(), 0);
  ASSERT_LE(limiter.slack(), slack);
  const std::vector<Moment> moments = run_traffic(limiter, 1);
  Cost most_in_a_window = 0;
  for (auto first = moments.begin(); first != moments.end(); ++first) {
    Cost total = 0;
    for (auto last = first; last != moments.end(); ++last) {
      total += last->admitted;
      const Duration span = last->time - first->time;
      ASSERT_LE(total, most_in(span) + limiter.slack()) << "from " << first->time.count();
      if (span < window) most_in_a_window = std::max(most_in_a_window, total);
    }
  }
  EXPECT_GE(most_in_a_window, limit);
}

TEST_P(LeasedRule, ADenialLeavesUnusedAtMostTheSlackOfEachWindow) {
  Leased limiter = make();
  const std::vector<Moment> moments = run_traffic(limiter, 2);
  int denials = 0;
  for (auto last = moments.rbegin(); last != moments.rend(); ++last) {
    if (!last->was_drained) continue;
    ++denials;
    Cost total = 0;
    bool is_explained = false;
    for (auto first = last; first != moments.rend() && !is_explained; ++first) {
      total += first->admitted;
      is_explained = explains_denial(total, last->time - first->time);
    }
    ASSERT_TRUE(is_explained) << "at " << last->time.count();
  }
  EXPECT_GT(denials, 20);
}

TEST_P(LeasedRule, WithoutSlackItDecidesAsTheModelDoes) {
  Leased limiter = make(50, {.slack = 0});
  Model model{rule(50)};
  Traffic traffic{rule(50), 3};
  for (int step = 0; step < 400; ++step) {
    const Duration now = clock().now().time_since_epoch();
    const Cost cost = traffic.cost(model.remaining(now));
    const Decision expected = model.try_acquire(now, cost);
    ASSERT_EQ(limiter.allow_n(cost), expected.allowed) << "step " << step;
    clock().advance(traffic.step_forward(expected.retry_after));
  }
}

TEST_P(LeasedRule, RacingThreadsAdmitExactlyTheLimit) {
  Leased limiter = make();
  std::atomic<Cost> admitted{0};
  race([&](int thread) {
    const Cost cost = 1 + thread % 3;
    Cost own = 0;
    while (own <= limit && limiter.allow_n(cost))
      own += cost;
    admitted += own;
  });
  EXPECT_EQ(admitted.load(), limit);
}

TEST_P(LeasedRule, ThreadsThatIdleWithholdNothing) {
  Leased limiter = make();
  std::latch leased{thread_count};
  std::latch drained{1};
  race([&](int thread) {
    EXPECT_TRUE(limiter.allow());
    leased.arrive_and_wait();
    if (thread != 0) return drained.wait();
    EXPECT_FALSE(limiter.allow_n(limit - thread_count + 1));
    EXPECT_TRUE(limiter.allow_n(limit - thread_count));
    EXPECT_FALSE(limiter.allow());
    drained.count_down();
  });
}

TEST_P(LeasedRule, ShortLivedThreadsWithholdNothingOnceTheyExit) {
  Leased limiter = make();
  for (int wave = 0; wave < 5; ++wave) {
    race([&](int /*thread*/) { EXPECT_TRUE(limiter.allow()); });
  }
  EXPECT_EQ(drain(limiter), limit - 5 * thread_count);
}

TEST_P(LeasedRule, LapsedLeasesAddNothingToAFreshQuota) {
  Leased limiter = make();
  race([&](int /*thread*/) { EXPECT_TRUE(limiter.allow()); });
  ASSERT_TRUE(limiter.allow());
  clock().advance(2 * window);
  ASSERT_TRUE(limiter.allow());
  EXPECT_EQ(drain(limiter), limit - 1);
}

TEST_P(LeasedRule, FiveASecondOnEightThreadsAdmitsExactlyFive) {
  Leased limiter = make(5, {});
  EXPECT_EQ(limiter.slack(), 0);
  for (int round = 0; round < 4; ++round) {
    std::atomic<int> admitted{0};
    race([&](int /*thread*/) { admitted += limiter.allow() ? 1 : 0; });
    ASSERT_EQ(admitted.load(), 5) << "round " << round;
    clock().advance(2 * window);
  }
}

TEST_P(LeasedRule, AnOldDenialIsForgottenWhenTheClockStepsBack) {
  Leased limiter = make(5, {});
  ASSERT_EQ(drain(limiter), 5);
  ASSERT_FALSE(limiter.allow());
  clock().set(2 * window);
  ASSERT_TRUE(limiter.allow());
  clock().set(0s);
  EXPECT_EQ(drain(limiter), 4);
}

TEST_P(LeasedRule, ASpentLimitFollowsAClockThatIsSetBack) {
  Leased limiter = make(5, {});
  clock().set(1000 * window);
  ASSERT_EQ(drain(limiter), 5);
  clock().set(0s);
  EXPECT_FALSE(limiter.allow());
  clock().set(2 * window);
  EXPECT_EQ(drain(limiter), 5);
}

TEST_P(LeasedRule, InvalidCostsAreDeniedAndChargeNothing) {
  Leased limiter = make();
  ASSERT_TRUE(limiter.allow());
  EXPECT_TRUE(limiter.allow_n(0));
  EXPECT_FALSE(limiter.allow_n(-1));
  EXPECT_FALSE(limiter.allow_n(limit + 1));
  EXPECT_FALSE(limiter.allow_n(std::numeric_limits<std::uint64_t>::max()));
  EXPECT_EQ(drain(limiter), limit - 1);
}

TEST_P(LeasedRule, ASlackOutsideTheCapacityIsRefused) {
  for (const Cost wrong : {Cost{-1}, limit + 1}) {
    EXPECT_TRUE(is_refused([&] { return make(limit, {.slack = wrong}); }, {"slack", "40000"}));
  }
}

TEST(LeasedLimiter, SparseCallsDoNotDrainABucketWithALargeBurst) {
  ManualClock clock;
  LeasedLimiter limiter{TokenBucket{Rate{2, 1s}, {.burst = 1'000'000}}, clock};
  for (int call = 0; call < 100; ++call) {
    ASSERT_TRUE(limiter.allow());
    clock.advance(1s);
  }
  EXPECT_EQ(drain(limiter), 1'000'000);
}

TEST(LeasedLimiter, ManyInstancesOnTheSameThreadsKeepTheirOwnQuotas) {
  const ManualClock clock;
  std::vector<std::unique_ptr<Leased>> limiters;
  Cost limit = 100'000;
  while (limiters.size() < 500) {
    limiters.push_back(
        std::make_unique<Leased>(AnyAlgorithm{"ring_window", Rate{++limit, 1s}}, clock));
  }
  race([&](int /*thread*/) {
    for (const auto& limiter : limiters)
      EXPECT_TRUE(limiter->allow());
  });
  limit = 100'000;
  for (const auto& limiter : limiters)
    ASSERT_EQ(drain(*limiter), ++limit - thread_count);
}

// The second limiter is likely to get the first one's memory, and must not get its leases.
TEST(LeasedLimiter, ThreadsOutliveItAndGoOnToTheNext) {
  const AnyAlgorithm algorithm{"fixed_window", Rate{100'000, 1s}};
  auto limiter = std::make_unique<Leased>(algorithm, ManualClock{});
  std::latch used{thread_count};
  std::latch replaced{thread_count};
  race([&](int thread) {
    EXPECT_TRUE(limiter->allow());
    used.arrive_and_wait();
    if (thread == 0) {
      limiter.reset();
      limiter = std::make_unique<Leased>(algorithm, ManualClock{});
    }
    replaced.arrive_and_wait();
    EXPECT_TRUE(limiter->allow());
  });
  EXPECT_EQ(drain(*limiter), 100'000 - thread_count);
}

TEST(LeasedLimiter, TellsItsRuleAndItsClock) {
  const TokenBucket rule{Rate{1, 1s}};
  LeasedLimiter limiter{rule, ManualClock{}};
  EXPECT_TRUE(limiter.rule() == rule);
  EXPECT_EQ(drain(limiter), 1);
  limiter.clock().advance(1s);
  EXPECT_EQ(drain(limiter), 1);
}

TEST(LeasedLimiter, ARateAloneGivesARingWithASlackOfOnePercent) {
  LeasedLimiter limiter{Rate{409'600, 24h}, CoarseClock{}};
  EXPECT_GT(limiter.slack(), 0);
  EXPECT_LE(limiter.slack(), 4096);
  EXPECT_EQ(drain(limiter), 409'600);
}

}  // namespace
}  // namespace sluice::testing
