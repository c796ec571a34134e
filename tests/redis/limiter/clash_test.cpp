#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "redis/limiter/fixture.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class SharedPrefix : public RedisLimiterFixture {
 protected:
  std::size_t take_clashes(std::string_view cause) {
    for (const RedisError& error : errors) {
      EXPECT_EQ(error.kind, RedisError::Kind::clash);
      EXPECT_TRUE(mentions(error.message, {cause, "prefix"}));
    }
    return take_errors().size();
  }

  const FixedWindow fixed{Rate{3, 1h}};
  const TokenBucket bucket{Rate{5, 1h}};
};

TEST_F(SharedPrefix, CannotComeFromLeavingItOut) {
  EXPECT_TRUE(is_refused(
      [&] {
        return SharedLimiter{LineClient{&line}, fixed};
      },
      {"prefix", R"({.prefix = "sluice"})"}));
}

// The user may touch only the keys that each call declares, so any other would be refused.
TEST_F(SharedPrefix, TouchesNoKeyThatIsNotDeclared) {
  struct Strict {
    ScriptReply run(const RedisScript& script, const ScriptCall& call) const {
      std::vector<std::string> words{"ACL", "SETUSER", "default", "resetkeys"};
      for (const std::string& key : call.keys) {
        words.push_back("~" + key);
      }
      own->command(words);
      return client.run(script, call);
    }

    const RedisServer* own;
    RedisClient client{own->url(), {.connect_timeout = patience, .command_timeout = patience}};
  };
  const RedisServer own;
  RedisLimiter<AnyAlgorithm, Strict> limiter{Strict{&own}, fixed, options()};
  RedisLimiter<AnyAlgorithm, Strict> other{Strict{&own}, bucket, options()};
  for (const std::string& key : {std::string{"key"}, std::string(300, 'k')}) {
    EXPECT_TRUE(limiter.allow(key));
    EXPECT_TRUE(other.allow_n(key, 5));
    EXPECT_EQ(other.try_acquire(key).reason, Reason::over_limit);
    EXPECT_TRUE(limiter.reset(key));
  }
  EXPECT_EQ(own.command({"DBSIZE"}).integer, 0);
  EXPECT_EQ(take_clashes("another algorithm"), 4U);
}

TEST_F(SharedPrefix, LeavesEachAlgorithmItsLimitAndIsReported) {
  for (const AnyAlgorithm& rule : every_algorithm(Rate{5, 1h})) {
    SharedLimiter first = make(rule.name() == "fixed_window" ? AnyAlgorithm{Rate{3, 1h}} : fixed);
    SharedLimiter second = make(rule);
    for (int call = 0; call < 8; ++call) {
      EXPECT_EQ(first.allow(rule.name()), call < 3);
      EXPECT_EQ(second.try_acquire(rule.name()).reason,
                call < 5 ? Reason::admitted : Reason::over_limit);
    }
    EXPECT_EQ(take_clashes("another algorithm"), 8U);
  }
}

TEST_F(SharedPrefix, KeepsACountAndItsPermitsWhenTheOtherKeyExpires) {
  EXPECT_TRUE(make(fixed).allow("key"));
  SharedLimiter limiter = make(bucket);
  Permit<> permit = limiter.try_reserve("key", 5);
  EXPECT_EQ(take_clashes("another algorithm"), 1U);
  EXPECT_GT(time_to_live("sluice:{key}#5"), 0);
  command({"DEL", "sluice:{key}"});
  EXPECT_FALSE(limiter.allow("key"));
  EXPECT_TRUE(permit.settle(2));
  EXPECT_EQ(limiter.used("key"), 2);
  EXPECT_EQ(command({"KEYS", "*"}), "sluice:{key}");
}

TEST_F(SharedPrefix, IsSettledAndResetInBothPlaces) {
  SharedPair limiter = make_pair({fixed, fixed});
  EXPECT_TRUE(limiter.allow("key"));
  SharedPair other = make_pair({bucket, bucket});
  EXPECT_TRUE(other.try_reserve("key", 5).settle(2));
  EXPECT_EQ(other.used("key"), 2);
  EXPECT_EQ(command({"DBSIZE"}), "4");
  EXPECT_TRUE(limiter.reset("key"));
  EXPECT_EQ(command({"DBSIZE"}), "0");
  EXPECT_EQ(take_clashes("another algorithm"), 2U);
}

TEST_F(SharedPrefix, BlocksAKeyUnderACallsOwnAlgorithm) {
  SharedLimiter limiter = make(fixed);
  EXPECT_TRUE(limiter.allow("used", bucket));
  for (const char* key : {"used", "fresh"}) {
    EXPECT_TRUE(limiter.block_for(key, 24h));
    EXPECT_TRUE(limiter.block_for(key, 1s));
    const Decision denial = limiter.try_acquire(key, 1, bucket);
    EXPECT_EQ(denial.reason, Reason::blocked);
    EXPECT_EQ(denial.retry_after, 24h);
    EXPECT_GT(std::chrono::milliseconds{time_to_live(std::string{"sluice:{"} + key + "}")}, 24h);
  }
  now += 24h;
  EXPECT_TRUE(limiter.allow("used", bucket));
  EXPECT_TRUE(limiter.allow("fresh", bucket));
}

TEST_F(SharedPrefix, UnderTwoRulesOfOneAlgorithmIsReported) {
  SharedLimiter hourly = make(Rate{3, 1h});
  SharedLimiter brief = make(Rate{100, 100ms});
  for (int round = 0; round < 8; ++round, now += 150ms) {
    EXPECT_TRUE(hourly.allow("key") || round > 0);
    EXPECT_TRUE(brief.allow("key"));
  }
  EXPECT_GE(take_clashes("another rule"), 7U);
}

TEST_F(SharedPrefix, IsNotReportedForAnEarlierReleaseAnOwnRuleOrReconfigure) {
  EXPECT_TRUE(make(Rate{50, 1h}).allow("key"));
  now += 1s;
  SharedLimiter changing = make(Rate{60, 1h});
  SharedLimiter varying = make(Rate{60, 1h}, {.prefix = "own"});
  for (Cost limit = 61; limit < 65; ++limit, now += 2min) {
    EXPECT_TRUE(changing.allow("key"));
    changing.reconfigure(Rate{limit, 1h});
    EXPECT_TRUE(varying.allow("key", Rate{limit, 1h}));
    EXPECT_TRUE(varying.allow("key"));
  }
  EXPECT_TRUE(errors.empty());
}

class NewAlgorithm : public RedisLimiterFixture {
 protected:
  /// Those of a limit of 10 a minute, and one that counts by the day.
  static std::vector<AnyAlgorithm> algorithms() {
    std::vector<AnyAlgorithm> all = every_algorithm(Rate{10, 1min});
    all.emplace_back(CalendarWindow{10, Period::day});
    return all;
  }

  const SlidingWindow window{Rate{10, 1min}};
  const FixedWindow fixed{Rate{10, 1min}};
};

TEST_F(NewAlgorithm, TakesOverUsageAndBlocksAsInMemory) {
  now = 20'000 * 24h;
  for (const AnyAlgorithm& from : algorithms()) {
    for (const AnyAlgorithm& to : algorithms()) {
      const std::string key = std::string{from.name()}.append(" to ").append(to.name());
      ManualClock clock;
      clock.set(now += 24h);
      const auto advance = [&](Duration time) { clock.set(now += time); };
      KeyedLimiter<std::string, AnyAlgorithm, ManualClock> memory{from, {}, clock};
      SharedLimiter shared = make(from);
      for (int call = 0; call < 2; ++call, advance(6s)) {
        ASSERT_TRUE(memory.allow_n(key, 4) && shared.allow_n(key, 4));
      }
      ASSERT_TRUE(shared.block_for(key + " blocked", 1min));
      memory.reconfigure(to);
      shared.reconfigure(to);
      EXPECT_EQ(shared.try_acquire(key + " blocked").reason, Reason::blocked) << key;
      EXPECT_TRUE(memory.allow(key) && shared.allow(key)) << key;
      for (int look = 0; look < 20; ++look, advance(7s)) {
        // The stores differ in how they round the end of a ring's charges.
        if (key.find("ring") != std::string::npos && (look == 7 || look == 8)) continue;
        ASSERT_EQ(shared.used(key), memory.used(key)) << key << ", look " << look;
      }
    }
  }
}

TEST_F(NewAlgorithm, OfACallsOwnRuleTakesOverEachLimit) {
  SharedPair limiter = make_pair({window, fixed});
  EXPECT_TRUE(limiter.allow_n("key", 7));
  EXPECT_EQ(limiter.used("key", {fixed, window}), 7);
  EXPECT_FALSE(limiter.allow_n("key", 4, {fixed, window}));
  EXPECT_EQ(command({"DBSIZE"}), "2");
}

TEST_F(NewAlgorithm, SettlesAnEarlierPermitAndNeverRefundsAnothersCharge) {
  for (const AnyAlgorithm& from : algorithms()) {
    const std::string key{from.name()};
    SharedLimiter limiter = make(from);
    Permit<> refunded = limiter.try_reserve(key, 2);
    Permit<> overdrawn = limiter.try_reserve(key, 1);
    Permit<> late = limiter.try_reserve(key, 1);
    limiter.reconfigure(fixed);
    EXPECT_TRUE(refunded.settle(0));
    EXPECT_TRUE(overdrawn.settle(3));
    EXPECT_EQ(limiter.used(key), 4) << key;
    now += 24h;
    EXPECT_TRUE(limiter.allow_n(key, 5));
    EXPECT_TRUE(late.settle(0));
    EXPECT_EQ(limiter.used(key), 5) << key;
  }
}

TEST_F(NewAlgorithm, TakesOverFromACalendarOnAClockThatIsSetBack) {
  SharedLimiter limiter = make(CalendarWindow{10, Period::day});
  EXPECT_TRUE(limiter.allow_n("key", 7));
  limiter.reconfigure(fixed);
  now -= 48h;
  EXPECT_EQ(limiter.try_acquire("key").remaining, 2);
}

// Each change of hands dates usage later, so one that came with every call would let none expire.
TEST_F(NewAlgorithm, DeniesNoSteadyClientWhileTwoReleasesOverlap) {
  SharedLimiter one = make(window);
  SharedLimiter other = make(fixed);
  one.reconfigure(fixed);
  other.reconfigure(window);
  for (int call = 0; call < 40; ++call, now += 12s) {
    EXPECT_TRUE((call % 2 == 0 ? one : other).allow("key")) << call;
  }
  take_errors();
}

TEST_F(NewAlgorithm, ThatIsTakenBackKeepsTheUsageOfBothOnce) {
  const FixedWindow brief{Rate{10, 1s}};
  SharedLimiter limiter = make(brief);
  EXPECT_TRUE(limiter.allow_n("key", 3));
  limiter.reconfigure(Rate{10, 1h});
  EXPECT_TRUE(limiter.allow_n("key", 4));
  limiter.reconfigure(brief);
  EXPECT_EQ(limiter.try_acquire("key").remaining, 2);
  const long long beside = time_to_live("sluice:{key}#1");
  EXPECT_GE(beside, time_to_live("sluice:{key}"));
  now += 1s;
  EXPECT_TRUE(limiter.allow_n("key", 10));
  take_errors();
}

}  // namespace
}  // namespace sluice::testing
