#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

#include "concurrency/overload_simulation.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

void expect_right(const Step& step, const SimulatedService::Figures& figures) {
  if (step.is_overload) {
    EXPECT_GT(figures.served, 0.95) << step.name;
    EXPECT_LT(figures.latency, 2) << step.name;
  } else {
    EXPECT_LT(figures.denied, 0.001) << step.name;
  }
}

// The limit learns from calls and not from time. So a service that is slower than 50 ms gets as
// many service times to settle as that one does, and all are judged over as many.
TEST(AdaptiveLimit, GetsEachStoryRightAtAnyServiceTime) {
  unsigned seed = 0;
  for (const double time : {0.001, 0.05, 2.0}) {
    for (const std::vector<Step>& story : overload_stories(40, time)) {
      SCOPED_TRACE(::testing::Message{} << time << " s, seed " << ++seed);
      SimulatedService service{Adaptive{}, seed};
      for (const Step& step : story) {
        service.run(step.phase, step.grace * time / 0.05);
        expect_right(step, service.run(step.phase, (step.is_overload ? 1200 : 400) * time));
      }
    }
  }
}

TEST(AdaptiveLimit, CutsNoFurtherOnceAProbeFindsTheServiceRecovered) {
  const Phase healthy{40, 2, 12};
  SimulatedService service{Adaptive{}, 1};
  service.run(healthy, 60);
  const Cost before = service.limiter.limit();
  while (service.limiter.limit() >= before) {
    service.run({40, 20, 12}, 1);
  }
  const Cost cut = service.limiter.limit();
  for (int second = 0; second < 60; ++second) {
    service.run(healthy, 1);
    ASSERT_GE(service.limiter.limit(), cut) << second;
  }
}

TEST(AdaptiveLimit, DoesNotCreepUpInAnHourOfOverload) {
  const Step overload{"after an hour", {8, 0.25, 100}, 0, true};
  SimulatedService service{Adaptive{}, 1};
  service.run(overload.phase, 3300);
  expect_right(overload, service.run(overload.phase, 300));
}

TEST(AdaptiveLimit, TakesNoBurstOfFastErrorsForSpareCapacity) {
  const Phase overload{10, 0.05, 1000};
  for (const bool is_marked : {true, false}) {
    SimulatedService service{Adaptive{}, 1};
    service.run(overload, 30);
    const Cost before = service.limiter.limit();
    Cost highest = 0;
    service.on_end = [&](Slot& slot, double /*latency*/) {
      if (is_marked) slot.mark_overloaded();
      highest = std::max(highest, service.limiter.limit());
    };
    service.run({10, 0.0001, 1000}, 3);
    EXPECT_LE(highest, 2 * before) << is_marked;
    EXPECT_TRUE(!is_marked || service.limiter.limit() < before / 2);
    service.on_end = nullptr;
    service.run(overload, 15);
    expect_right({"afterwards", overload, 0, true}, service.run(overload, 30));
  }
}

TEST(AdaptiveLimit, IsNotLoweredByARareTimeout) {
  SimulatedService service{Adaptive{}, 1};
  int calls = 0;
  service.on_end = [&](Slot& slot, double /*latency*/) {
    if (++calls % 200 == 0) slot.mark_overloaded();
  };
  EXPECT_EQ(service.run({40, 0.05, 480}, 60).denied, 0);
}

TEST(AdaptiveLimit, StaysWithinItsBounds) {
  SimulatedService service{Adaptive{.min = 5, .max = 20}, 1};
  service.run({1000, 0.05, 1000}, 10);
  EXPECT_GE(service.limiter.limit(), 10);
  EXPECT_LE(service.limiter.limit(), 20);
  service.on_end = [](Slot& slot, double /*latency*/) { slot.mark_overloaded(); };
  service.run({1, 0.05, 100}, 10);
  EXPECT_EQ(service.limiter.limit(), 5);
  EXPECT_TRUE(
      is_refused([] { const ConcurrencyLimiter work{Adaptive{.min = 3, .max = 2}}; }, {"max"}));
}

/// Ends so many calls, one after the other, as timeouts.
void time_out(ConcurrencyLimiter& work, int calls) {
  for (int call = 0; call < calls; ++call) {
    work.try_enter().mark_overloaded();
  }
}

TEST(AdaptiveLimit, GoesOnAdaptingAfterItsClockIsSetBack) {
  ManualClock clock;
  clock.set(2h);
  ConcurrencyLimiter work{Adaptive{}, clock};
  time_out(work, 4);
  ASSERT_EQ(work.limit(), 1);
  work.reconfigure(50);
  clock.set(1h);
  time_out(work, 10);
  EXPECT_EQ(work.limit(), 1);
}

TEST(AdaptiveLimit, GoesOnFromANewSizeThatComesDuringAProbe) {
  SimulatedService service{Adaptive{}, 1};
  service.run({40, 0.05, 480}, 30);
  const Cost before = service.limiter.limit();
  while (service.limiter.limit() >= before) {
    service.run({4, 0.05, 480}, 0.01);
  }
  service.limiter.reconfigure(2000);
  EXPECT_EQ(service.run({4000, 0.05, 20'000}, 0.5).denied, 0);
}

TEST(AdaptiveLimit, LearnsAsQuicklyFromCallsOfManyUnits) {
  SimulatedService service{Adaptive{.max = 1'000'000}, 1};
  service.units = 100;
  const std::vector<Step> story = overload_stories(40, 0.05).front();
  for (const Step& step : story) {
    service.run(step.phase, step.grace);
    expect_right(step, service.run(step.phase, 30));
  }
}

TEST(AdaptiveLimit, LetsACallThatIsAboveItsPresentSizeGoAlone) {
  const ManualClock clock;
  ConcurrencyLimiter work{Adaptive{.max = 100}, clock};
  work.reconfigure(2);
  Slot small = work.try_enter();
  auto large = std::async(std::launch::async, [&] { return work.enter(50).decision(); });
  clock.wait_for_sleepers(1);
  small.release();
  EXPECT_TRUE(large.get());
  EXPECT_EQ(work.try_enter(101).decision().reason, Reason::invalid_cost);
}

TEST(AdaptiveLimit, ServesThreadsThatWaitAndSlotsThatOutliveIt) {
  Slot last;
  ConcurrencyLimiter work{Adaptive{.max = 3}};
  std::vector<std::jthread> threads;
  while (threads.size() < 6) {
    threads.emplace_back([&] {
      for (int call = 0; call < 2000; ++call) {
        Slot slot = work.enter();
        EXPECT_LE(work.in_flight(), 3);
        if (call % 500 < 10) slot.mark_overloaded();
      }
    });
  }
  threads.clear();
  last = work.try_enter();
  EXPECT_EQ(work.in_flight(), 1);
}

}  // namespace
}  // namespace sluice::testing
