#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <concepts>
#include <deque>
#include <string>
#include <string_view>
#include <tuple>

#include "contract/stores.hpp"
#include "support/dense_traffic.hpp"
#include "support/printers.hpp"

// What every limiter promises, whatever its store, for each algorithm.
namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

template <class Store>
concept HasLock = !std::same_as<Store, OneLimit<Atomic>>;

template <class Store>
concept HasKeys = HasLock<Store> && !std::same_as<Store, OneLimit<Mutex>>;

template <class Store>
class Contract : public ::testing::Test {
 protected:
  /// Calls `test(limiter, one limit of it, name of the algorithm)` for each algorithm at 10/s.
  template <class Test>
  void for_each_algorithm(Test test) {
    for (const std::string_view name : AnyAlgorithm::names) {
      SCOPED_TRACE(name);
      run(AnyAlgorithm{name, Rate{10, 1s}},
          [&](auto& limiter, auto& limit) { test(limiter, limit, name); });
    }
  }

  template <class A, class Test>
  void run(const A& rule, Test test) {
    clock.set(1000s);
    const auto limiter = Store::make(rule, clock);
    if constexpr (HasKeys<Store>) {
      const ForKey limit{*limiter, std::string_view{"key"}};
      test(*limiter, limit);
    } else {
      test(*limiter, *limiter);
    }
  }

  ManualClock clock;
};
TYPED_TEST_SUITE(Contract, Stores, );

TYPED_TEST(Contract, AdmitsTheLimitAndThenSaysTrulyWhenToRetry) {
  this->for_each_algorithm([&](auto&, auto& limit, std::string_view) {
    EXPECT_TRUE(limit.allow());
    EXPECT_TRUE(limit.allow_n(6));
    EXPECT_EQ(limit.try_acquire(2).remaining, 1);
    EXPECT_EQ(limit.used(), 9);
    EXPECT_EQ(limit.remaining(), 1);
    const Decision denial = limit.try_acquire(5);
    EXPECT_EQ(denial.reason, Reason::over_limit);
    EXPECT_EQ(limit.peek(5), denial);
    this->clock.advance(denial.retry_after - 1us);
    EXPECT_FALSE(limit.allow_n(5));
    this->clock.advance(1us);
    EXPECT_TRUE(limit.allow_n(5));
  });
}

TYPED_TEST(Contract, ACostOfZeroPassesAndAnInvalidOneNeverDoes) {
  this->for_each_algorithm([](auto&, auto& limit, std::string_view) {
    for (const Cost cost : {-1, 11}) {
      EXPECT_FALSE(limit.allow_n(cost));
      EXPECT_EQ(limit.try_acquire(cost).reason, Reason::invalid_cost);
    }
    EXPECT_EQ(limit.used(), 0);
    EXPECT_EQ(limit.try_acquire_up_to(3), 3);
    EXPECT_EQ(limit.try_acquire_up_to(100), 7);
    EXPECT_EQ(limit.try_acquire_up_to(1), 0);
    EXPECT_TRUE(limit.allow_n(0));
    EXPECT_EQ(limit.try_acquire(0).reason, Reason::admitted);
  });
}

TYPED_TEST(Contract, ABlockDeniesUntilItEndsOrIsReset) {
  this->for_each_algorithm([&](auto&, auto& limit, std::string_view) {
    limit.block_for(1min);
    limit.block_for(1s);
    EXPECT_EQ(limit.try_acquire().reason, Reason::blocked);
    EXPECT_EQ(limit.try_acquire_up_to(5), 0);
    EXPECT_EQ(limit.remaining(), 0);
    EXPECT_EQ(limit.peek_each()[0].reset_after, 1min);
    this->clock.advance(1min);
    EXPECT_TRUE(limit.allow_n(10));
    limit.block_for(1min);
    limit.reset();
    EXPECT_TRUE(limit.allow_n(10));
  });
}

TYPED_TEST(Contract, APermitIsCorrectedOnceAndAChargeMayPassTheLimit) {
  if constexpr (HasLock<TypeParam>) {
    this->for_each_algorithm([](auto&, auto& limit, std::string_view) {
      Permit<> lower = limit.try_reserve(4);
      Permit<> higher = limit.try_reserve(4);
      ASSERT_TRUE(limit.try_reserve(2));  // dropped, so its charge stands
      EXPECT_FALSE(limit.try_reserve(1));
      EXPECT_FALSE(limit.allow());
      EXPECT_TRUE(lower.settle(1));
      EXPECT_FALSE(lower.refund());
      EXPECT_TRUE(limit.allow());
      EXPECT_TRUE(higher.settle(9));
      limit.charge(5);
      EXPECT_EQ(limit.used(), 18);
    });
  } else {
    GTEST_SKIP() << "Atomic has no permits";
  }
}

TYPED_TEST(Contract, APermitFromBeforeAResetGivesNothingBack) {
  if constexpr (HasLock<TypeParam>) {
    this->for_each_algorithm([](auto&, auto& limit, std::string_view) {
      Permit<> old = limit.try_reserve(4);
      limit.reset();
      const Permit<> present = limit.try_reserve(6);
      old.refund();
      EXPECT_EQ(limit.used(), 6);
    });
  } else {
    GTEST_SKIP() << "Atomic has no permits";
  }
}

TYPED_TEST(Contract, UsageCarriesOverToANewRule) {
  if constexpr (HasLock<TypeParam>) {
    this->for_each_algorithm([](auto& limiter, auto& limit, std::string_view name) {
      ASSERT_TRUE(limit.allow_n(8));
      limiter.reconfigure(AnyAlgorithm{name, Rate{5, 1min}});
      EXPECT_FALSE(limit.allow());
      limiter.reconfigure(AnyAlgorithm{name, Rate{20, 1min}});
      EXPECT_EQ(limiter.rule(), (AnyAlgorithm{name, Rate{20, 1min}}));
      EXPECT_EQ(limit.try_acquire_up_to(100), 12);
    });
  } else {
    GTEST_SKIP() << "Atomic has no reconfigure";
  }
}

TYPED_TEST(Contract, AListOfCostsIsChargedToAllLimitsOrNone) {
  if constexpr (HasLock<TypeParam>) {
    const AllOf rule{SlidingLog{Rate{3, 1s}}, TokenBucket{Rate{100, 1s}}};
    this->run(rule, [](auto&, auto& limit) {
      EXPECT_TRUE(limit.allow_n(Costs<2>{1, 40}));
      EXPECT_EQ(limit.try_acquire(Costs<2>{1, 61}).limit_index, 1);
      EXPECT_EQ(limit.peek(Costs<2>{3, 1}).limit_index, 0);
      Permit<Costs<2>> permit = limit.try_reserve(Costs<2>{1, 50});
      EXPECT_TRUE(permit.settle({1, 20}));
      limit.charge(Costs<2>{0, 5});
      EXPECT_EQ(limit.peek_each()[0].remaining, 1);
      EXPECT_EQ(limit.peek_each()[1].remaining, 35);
      EXPECT_EQ(limit.try_acquire_up_to(9), 1);
    });
  } else {
    GTEST_SKIP() << "Atomic has no AllOf";
  }
}

TYPED_TEST(Contract, EachLimitTellsItsUsageDuringABlock) {
  if constexpr (HasLock<TypeParam>) {
    const AllOf rule{SlidingLog{Rate{3, 1s}}, TokenBucket{Rate{100, 1s}}};
    this->run(rule, [](auto&, auto& limit) {
      limit.charge(Costs<2>{5, 40});
      limit.block_for(1min);
      EXPECT_EQ(limit.peek_each()[1].remaining, 0);
      EXPECT_THAT(limit.used_each(), ::testing::ElementsAre(5, 40));
    });
  } else {
    GTEST_SKIP() << "Atomic has no AllOf";
  }
}

constexpr Duration one_year = 365 * 24h;

TYPED_TEST(Contract, AfterTheClockIsSetBackALimitWaitsAsLongAsItWouldHave) {
  for (const Duration step : {Duration{2s}, one_year}) {
    this->for_each_algorithm([&](auto&, auto& limit, std::string_view) {
      this->clock.advance(step);
      ASSERT_TRUE(limit.allow_n(6));
      this->clock.advance(300ms);
      ASSERT_GE(limit.try_acquire_up_to(10), 4);
      ASSERT_FALSE(limit.allow());
      const Decision denial = limit.peek(3);
      this->clock.advance(-step);
      EXPECT_FALSE(limit.allow());
      EXPECT_EQ(limit.peek(3), denial);
      this->clock.advance(denial.retry_after - 1us);
      EXPECT_FALSE(limit.allow_n(3));
      this->clock.advance(1us);
      EXPECT_TRUE(limit.allow_n(3));
    });
  }
}

TYPED_TEST(Contract, ABlockFollowsAClockThatIsSetBackAndEvenAPeekNoticesThat) {
  this->for_each_algorithm([&](auto&, auto& limit, std::string_view) {
    this->clock.advance(one_year);
    limit.block_for(1min);
    this->clock.advance(-one_year);
    EXPECT_EQ(limit.peek().retry_after, 1min);
    this->clock.advance(1min);
    EXPECT_TRUE(limit.allow());
  });
}

TYPED_TEST(Contract, AReadingUpToASecondOldMovesNothing) {
  this->for_each_algorithm([&](auto&, auto& limit, std::string_view) {
    ASSERT_TRUE(limit.allow_n(10));
    const Duration wait = limit.peek().retry_after;
    this->clock.advance(-1s);
    EXPECT_EQ(limit.try_acquire().retry_after, wait + 1s);
  });
}

TYPED_TEST(Contract, UsageFromAheadMovesToThePresentWindowOfTheClockOrTheCalendar) {
  const WindowOptions aligned{.alignment = Alignment::clock};
  for (const AnyAlgorithm& rule : {AnyAlgorithm{CalendarWindow{10, Period::day}},
                                   AnyAlgorithm{FixedWindow{Rate{10, 24h}, aligned}}}) {
    this->run(rule, [&](auto&, auto& limit) {
      this->clock.set(one_year + 3h);
      ASSERT_TRUE(limit.allow_n(10));
      this->clock.set(48h + 20h);
      EXPECT_EQ(limit.try_acquire().retry_after, 4h);
      this->clock.set(48h + 19h);  // The day does not begin again.
      EXPECT_EQ(limit.try_acquire().retry_after, 5h);
      this->clock.set(72h);
      EXPECT_TRUE(limit.allow_n(10));
    });
  }
}

TYPED_TEST(Contract, APermitOutlastsAClockThatIsSetBack) {
  if constexpr (HasLock<TypeParam>) {
    this->for_each_algorithm([&](auto&, auto& limit, std::string_view) {
      this->clock.advance(one_year);
      Permit<> permit = limit.try_reserve(8);
      this->clock.advance(-one_year);
      EXPECT_TRUE(permit.settle(3));
      EXPECT_EQ(limit.used(), 3);
      EXPECT_LE(limit.peek(10).retry_after, 2s);
    });
  } else {
    GTEST_SKIP() << "Atomic has no permits";
  }
}

TYPED_TEST(Contract, ABusySlidingWindowDecidesAsInMemory) {
  if constexpr (HasKeys<TypeParam>) {
    for (const Rate rate : dense_rates()) {
      this->run(AnyAlgorithm{rate}, [&](auto&, auto& limit) {
        RateLimiter reference{rate, this->clock};
        DenseTraffic traffic{rate, 3};
        std::deque<std::tuple<Permit<>, Permit<>, Cost>> held;
        for (int step = 0; step < 2600; ++step) {
          this->clock.advance(traffic.step());
          const Cost cost = traffic.cost();
          if (step % 1300 > 1000) {
            limit.charge(cost);
            reference.charge(cost);
          } else if (traffic.settles_at_once() || step % 5 == 0) {
            held.emplace_back(limit.try_reserve(cost), reference.try_reserve(cost), cost);
            ASSERT_EQ(std::get<0>(held.back()).decision(), std::get<1>(held.back()).decision())
                << to_string(rate) << ", step " << step;
          } else {
            ASSERT_EQ(limit.try_acquire(cost), reference.try_acquire(cost))
                << to_string(rate) << ", step " << step;
          }
          if (held.size() < 6) continue;
          const Cost actual = traffic.actual(std::get<2>(held.front()));
          std::get<0>(held.front()).settle(actual);
          std::get<1>(held.front()).settle(actual);
          held.pop_front();
        }
      });
    }
  } else {
    GTEST_SKIP() << "it is the reference";
  }
}

TYPED_TEST(Contract, ARingsUsageAndBlockCountUnderASlidingWindowUntilTheyWouldHaveEnded) {
  if constexpr (HasLock<TypeParam>) {
    this->run(AnyAlgorithm{RingWindow{Rate{10, 20s}}}, [&](auto& limiter, auto& limit) {
      this->clock.advance(500ms);
      ASSERT_TRUE(limit.allow_n(4));
      this->clock.advance(10s);
      ASSERT_TRUE(limit.allow_n(6));
      limit.block_for(7s);
      this->clock.advance(5s);
      limiter.reconfigure(AnyAlgorithm{Rate{10, 20s}});
      EXPECT_EQ(limit.try_acquire().reason, Reason::blocked);
      this->clock.advance(5s - 1us);
      EXPECT_EQ(limit.try_acquire_up_to(10), 0);
      this->clock.advance(500ms + 1us);  // the end of the first call's bucket
      EXPECT_EQ(limit.try_acquire_up_to(10), 4);
    });
  } else {
    GTEST_SKIP() << "Atomic has no reconfigure";
  }
}

TYPED_TEST(Contract, LongKeysThatDifferOnlyAtTheirEndAreApart) {
  if constexpr (HasKeys<TypeParam>) {
    this->run(AnyAlgorithm{Rate{1, 1s}}, [](auto& limiter, auto&) {
      const std::string start(8000, '}');
      for (const char* end : {"", "a", "b", "ab"}) {
        EXPECT_TRUE(limiter.allow(start + end));
        EXPECT_FALSE(limiter.allow(start + end));
      }
      limiter.reset(start + "a");
      EXPECT_TRUE(limiter.allow(start + "a"));
      EXPECT_FALSE(limiter.allow(start + "b"));
    });
  } else {
    GTEST_SKIP() << "it has no keys";
  }
}

TYPED_TEST(Contract, EveryCallTakesARuleOfItsOwnAndKeysAreApart) {
  if constexpr (HasKeys<TypeParam>) {
    this->for_each_algorithm([&](auto& limiter, auto& limit, std::string_view name) {
      const ForKey own{limiter, std::string_view{"other"}, AnyAlgorithm{name, Rate{30, 1h}}};
      EXPECT_TRUE(own.allow());
      EXPECT_TRUE(own.allow_n(11));
      EXPECT_EQ(own.try_acquire(2).limit, 30);
      EXPECT_TRUE(own.try_reserve(12).settle(4));
      EXPECT_TRUE(own.charge(2));
      this->clock.advance(3s);
      EXPECT_EQ(own.used(), 20);
      EXPECT_EQ(own.remaining(), 10);
      EXPECT_EQ(own.peek_each()[0].window, 1h);
      EXPECT_GT(own.peek(11).retry_after, 1min);
      EXPECT_EQ(own.try_acquire_up_to(100), 10);
      EXPECT_EQ(limit.remaining(), 10);
    });
  } else {
    GTEST_SKIP() << "it has no keys";
  }
}

}  // namespace
}  // namespace sluice::testing
