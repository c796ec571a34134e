#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/limiter_handle.hpp"
#include "support/model.hpp"
#include "support/printers.hpp"
#include "support/traffic.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_window = 3653 * 24h;
constexpr Duration unix_time_today = 1'800'000'000s + 123'456'789ns;

std::vector<Rule> odd_rules(Kind kind) {
  const Cost largest = largest_limit({kind, LockKind::mutex});
  const Cost largest_atomic = largest_limit({kind, LockKind::atomic});
  std::vector<Rule> rules{
      {.kind = kind, .limit = 3, .window = 1s},
      {.kind = kind, .limit = 1, .window = 24h, .buckets = 1},
      {.kind = kind, .limit = 17, .window = 999'983ns, .buckets = 7, .burst = 40},
      {.kind = kind, .limit = 100, .window = 1us, .buckets = 1000, .burst = 1},
      {.kind = kind, .limit = 64, .window = 1min, .buckets = 2},
      {.kind = kind, .limit = largest, .window = 1us, .buckets = 3},
      {.kind = kind, .limit = largest, .window = longest_window, .buckets = 1000},
      {.kind = kind, .limit = largest_atomic, .window = longest_window - 1ns, .buckets = 20},
  };
  if (kind == Kind::fixed || kind == Kind::weighted) {
    for (const Duration offset : {0ns, 333ns, -999'000ns}) {
      rules.push_back(
          {.kind = kind, .limit = 9, .window = 999'983ns, .aligned = true, .offset = offset});
    }
    rules.push_back({.kind = kind, .limit = 50, .window = longest_window, .aligned = true});
  }
  return rules;
}

std::vector<Duration> first_readings(const Rule& rule) {
  return {0s, -3 * rule.window, unix_time_today, Duration::max() - 9 * rule.window,
          Duration::min()};
}

// The limiters cut short a bucket or an aligned window that reaches past an end of Duration's
// range, and the model does not. Where that can happen, the comparison stays one window from that
// end; CommonRule.TheEndsOfTheClocksRangeGrantNoExtraQuota covers the rest.
Duration clear_of_cut_buckets(const Rule& rule, Duration reading) {
  const bool first_is_cut = rule.aligned || rule.kind == Kind::ring;
  const bool last_is_cut = rule.kind == Kind::strict_ring;
  return std::clamp(reading, Duration::min() + (first_is_cut ? rule.window : 0s),
                    Duration::max() - (last_is_cut ? rule.window : 0s));
}

enum class Call { allow, try_acquire, peek };

/// The model and every type of limiter that takes the rule, all fed the same calls.
class Lockstep {
 public:
  Lockstep(const Rule& rule, const ManualClock& clock) : clock_(clock), model_(rule) {
    for (const LimiterType& type : every_limiter_type()) {
      if (type.kind == rule.kind && rule.limit <= largest_limit(type)) {
        limiters_.push_back({type, make_limiter(type, rule, clock)});
      }
    }
  }

  /// Fails the test if a limiter's answer is not the model's, which it returns.
  Decision call(Call call, Cost cost) {
    const Duration now = clock_.now().time_since_epoch();
    const Decision expected =
        call == Call::peek ? model_.peek(now, cost) : model_.try_acquire(now, cost);
    const Cost used = model_.used(now);
    for (const auto& [type, limiter] : limiters_) {
      if (call == Call::allow) {
        EXPECT_EQ(cost == 1 ? limiter->allow() : limiter->allow_n(cost), expected.allowed) << type;
      } else {
        EXPECT_EQ(call == Call::peek ? limiter->peek(cost) : limiter->try_acquire(cost), expected)
            << type;
      }
      EXPECT_EQ(limiter->remaining(), expected.remaining) << type;
      EXPECT_EQ(limiter->used(), used) << type;
    }
    return expected;
  }

  void reset() {
    model_.reset();
    for (const auto& entry : limiters_) {
      entry.limiter->reset();
    }
  }

  [[nodiscard]] Cost remaining() const { return model_.remaining(clock_.now().time_since_epoch()); }

 private:
  struct Entry {
    LimiterType type;
    std::unique_ptr<LimiterHandle> limiter;
  };

  ManualClock clock_;
  Model model_;
  std::vector<Entry> limiters_;
};

/// Returns how many calls were over the limit, so that the caller knows that the traffic bit.
int compare_with_model(const Rule& rule, Duration start, std::uint64_t seed, bool steps_back) {
  ManualClock clock;
  clock.set(start);
  Lockstep lockstep{rule, clock};
  Traffic traffic{rule, seed};
  int denials = 0;
  RaceBound races;
  for (int step = 0; step < 150; ++step) {
    clock.set(races.bound(clear_of_cut_buckets(rule, clock.now().time_since_epoch())));
    if (traffic.below(60) == 0) lockstep.reset();
    const Cost cost = traffic.cost(lockstep.remaining());
    const Decision decision = lockstep.call(static_cast<Call>(traffic.below(3)), cost);
    if (::testing::Test::HasFailure()) {
      ADD_FAILURE() << rule << "; seed " << seed << ", step " << step << ", cost " << cost
                    << ", reading " << clock.now().time_since_epoch().count();
      break;
    }
    if (decision.reason == Reason::over_limit) ++denials;
    const Duration hinted = decision.allowed ? decision.reset_after : decision.retry_after;
    const bool goes_back = steps_back && traffic.below(5) == 0;
    clock.advance(goes_back ? traffic.step_back() : traffic.step_forward(hinted));
  }
  return denials;
}

void compare_every_rule_with_model(Kind kind, bool steps_back) {
  std::uint64_t seed = steps_back ? 1000 : 0;
  for (const Rule& rule : odd_rules(kind)) {
    int denials = 0;
    for (const Duration start : first_readings(rule)) {
      denials += compare_with_model(rule, start, ++seed, steps_back);
      if (::testing::Test::HasFailure()) return;
    }
    EXPECT_GT(denials, 10) << rule;
  }
}

struct Admission {
  Duration time;
  Cost cost;
};

std::vector<Admission> admit_greedily(const LimiterType& type, const Rule& rule) {
  ManualClock clock;
  clock.set(Duration::min() + unix_time_today);
  const auto limiter = make_limiter(type, rule, clock);
  Traffic traffic{rule, 7};
  std::vector<Admission> admissions;
  for (int step = 0; step < 400; ++step) {
    const Cost cost = traffic.cost(limiter->remaining());
    const Decision decision = limiter->try_acquire(cost);
    if (decision.allowed) admissions.push_back({clock.now().time_since_epoch(), cost});
    clock.advance(traffic.step_forward(decision.retry_after));
  }
  return admissions;
}

Cost most_in_any_span(const std::vector<Admission>& admissions, Duration span) {
  Cost most = 0;
  for (auto first = admissions.begin(); first != admissions.end(); ++first) {
    const Int128 end = Int128{first->time.count()} + span.count();
    Cost total = 0;
    for (auto next = first; next != admissions.end() && next->time.count() < end; ++next) {
      total += next->cost;
    }
    most = std::max(most, total);
  }
  return most;
}

Cost worst_case_bound(const Rule& rule) {
  if (rule.kind == Kind::log || rule.kind == Kind::window || rule.kind == Kind::strict_ring)
    return rule.limit;
  return rule.limit + capacity_of(rule);
}

using Property = ::testing::TestWithParam<Kind>;
INSTANTIATE_TEST_SUITE_P(Every, Property, ::testing::ValuesIn(every_kind()),
                         [](const auto& test) { return std::string{name_of(test.param)}; });

TEST_P(Property, EveryLockDecidesAsTheModelDoes) {
  compare_every_rule_with_model(GetParam(), false);
}

TEST_P(Property, EveryLockDecidesAsTheModelDoesWhenReadingsAreUpToASecondOld) {
  compare_every_rule_with_model(GetParam(), true);
}

TEST_P(Property, NoSpanOfOneWindowHoldsMoreThanTheBound) {
  for (const Rule& rule : odd_rules(GetParam())) {
    for (const LockKind lock : {LockKind::mutex, LockKind::atomic}) {
      const LimiterType type{rule.kind, lock};
      if (rule.limit > largest_limit(type)) continue;
      const std::vector<Admission> admissions = admit_greedily(type, rule);
      const Cost most = most_in_any_span(admissions, rule.window);
      EXPECT_GE(most, capacity_of(rule)) << type << ": " << rule;
      EXPECT_LE(most, worst_case_bound(rule)) << type << ": " << rule;
      if (rule.kind == Kind::ring) {
        const Duration bucket = (rule.window + Duration{rule.buckets - 1}) / rule.buckets;
        EXPECT_LE(most_in_any_span(admissions, rule.window - bucket), rule.limit) << rule;
      }
    }
  }
}

}  // namespace
}  // namespace sluice::testing
