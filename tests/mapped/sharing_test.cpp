#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "mapped/fixture.hpp"

namespace sluice::testing {
namespace {

using MappedSharing = MappedFixture;

int count_admitted(FileLimiter& limiter, std::string_view key, int calls) {
  int admitted = 0;
  for (int call = 0; call < calls; ++call) {
    admitted += limiter.allow(key) ? 1 : 0;
  }
  return admitted;
}

TEST_F(MappedSharing, FourProcessesForkedAfterOpeningAdmitExactlyTheLimit) {
  for (const std::string_view name : AnyAlgorithm::names) {
    FileLimiter limiter = open({name, Rate{1000, 1h}});
    const SharedWithChildren<std::atomic<int>> admitted;
    race_processes([&](int) { *admitted += count_admitted(limiter, name, 600); });
    EXPECT_EQ(*admitted, 1000) << name;
    EXPECT_EQ(limiter.used(name), 1000) << name;
    limiter.verify();
  }
}

TEST_F(MappedSharing, FourProcessesForkedBeforeOpeningAdmitExactlyTheLimit) {
  for (const std::string_view name : AnyAlgorithm::names) {
    const SharedWithChildren<std::atomic<int>> admitted;
    race_processes([&](int) {
      FileLimiter limiter = open({name, Rate{1000, 1h}});
      *admitted += count_admitted(limiter, name, 600);
    });
    EXPECT_EQ(*admitted, 1000) << name;
  }
}

TEST_F(MappedSharing, ProcessesThatCreateTheFileAtOnceGetOneTable) {
  for (int round = 0; round < 40; ++round) {
    std::filesystem::remove(path);
    race_processes([&](int index) {
      const auto max_keys = static_cast<std::size_t>(round % 2 == 0 ? 10 : 10 << (2 * index));
      EXPECT_TRUE(open(Rate{10, 1h}, {.max_keys = max_keys}).allow("key"));
    });
    FileLimiter limiter = open(Rate{10, 1h});
    ASSERT_EQ(limiter.used("key"), 4);
    limiter.verify();
  }
}

TEST_F(MappedSharing, ProcessesTogetherGetExactlyMaxKeysPlaces) {
  FileLimiter limiter = open(Rate{10, 1h}, {.max_keys = 1000, .when_full = WhenFull::deny});
  const SharedWithChildren<std::atomic<int>> admitted;
  race_processes([&](int index) {
    for (int key = 0; key < 500; ++key) {
      *admitted += limiter.allow(numbered("key", 4 * key + index)) ? 1 : 0;
    }
  });
  EXPECT_EQ(*admitted, 1000);
  EXPECT_EQ(limiter.size(), 1000U);
  limiter.verify();
}

TEST_F(MappedSharing, NoCallIsLostWhileOtherProcessesGrowTheFile) {
  const Rate plenty{1'000'000'000, 1h};
  FileLimiter limiter = open(plenty, {});
  const SharedWithChildren<std::atomic<int>> growers_done;
  const SharedWithChildren<std::atomic<Cost>> calls;
  race_processes([&](int index) {
    if (index < 2) {
      FileLimiter grower = open(plenty, {});
      // Past a megabyte, every process has to map the file anew.
      for (int key = 0; key < 4000; ++key) {
        EXPECT_TRUE(grower.allow(numbered("added", 2 * key + index)));
      }
      grower.verify();
      ++*growers_done;
    }
    while (*growers_done < 2) {
      ASSERT_TRUE(limiter.allow(numbered("key", ++*calls % 16)));
    }
  });
  Cost used = 0;
  for (int key = 0; key < 16; ++key) {
    used += limiter.used(numbered("key", key));
  }
  EXPECT_EQ(used, *calls);
  EXPECT_GT(std::filesystem::file_size(path), 1'200'000U);
  limiter.verify();
}

TEST_F(MappedSharing, UsageAndBlocksOutliveEveryProcessAndExpireWhenTheyWouldHave) {
  for (const std::string_view name : AnyAlgorithm::names) {
    SCOPED_TRACE(name);
    std::filesystem::remove(path);
    const AnyAlgorithm rule{name, Rate{10, 1h}};
    const auto use = [](auto& limiter) {
      EXPECT_TRUE(limiter.allow_n("spent", 10));
      EXPECT_TRUE(limiter.block_for("blocked", 90min));
    };
    KeyedLimiter<std::string, AnyAlgorithm, ManualClock> never_restarted{rule, clock};
    use(never_restarted);
    Child first_run{[&] {
      FileLimiter limiter = open(rule);
      use(limiter);
    }};
    ASSERT_EQ(first_run.wait(), 0);
    for (int restart = 0; restart < 13; ++restart) {
      const FileLimiter limiter = open(rule);
      EXPECT_EQ(limiter.peek("spent", 5), never_restarted.peek("spent", 5));
      EXPECT_EQ(limiter.peek("blocked"), never_restarted.peek("blocked"));
      clock.advance(10min);
    }
    EXPECT_EQ(open(rule).remaining("spent"), 10);
  }
}

// After a reboot the file has the bytes of some moment, locks included, and none of its users.
TEST_F(MappedSharing, ACopyOfAFileWhoseLockWasHeldOpensAndGoesOn) {
  const Rate plenty{1'000'000'000, 1h};
  FileLimiter limiter = open(plenty);
  ASSERT_TRUE(limiter.allow_n("idle", 7));
  const SharedWithChildren<std::atomic<Cost>> calls;
  const Child busy{[&] {
    while (limiter.allow("busy"))
      ++*calls;
  }};
  const std::filesystem::path copy = folder.path() / "copy";
  for (int round = 0; round < 50; ++round) {
    for (const Cost seen = *calls; *calls == seen;) {
      std::this_thread::yield();
    }
    busy.freeze();
    write_bytes(copy, read_bytes(path));
    const Cost finished = *calls;
    busy.thaw();
    FileLimiter rebooted{copy, plenty, {.max_keys = 100}, clock};
    EXPECT_EQ(rebooted.used("idle"), 7);
    EXPECT_GE(rebooted.used("busy"), finished);
    EXPECT_LE(rebooted.used("busy"), finished + 1);
    rebooted.verify();
  }
}

TEST_F(MappedSharing, EachReleaseJudgesByItsOwnRuleAgainstTheUsageOfBoth) {
  for (const std::string_view old_name : AnyAlgorithm::names) {
    for (const std::string_view new_name : AnyAlgorithm::names) {
      const std::string key = std::string{old_name}.append(" and ").append(new_name);
      SCOPED_TRACE(key);
      FileLimiter old_release = open({old_name, Rate{10, 1h}});
      FileLimiter new_release = open({new_name, Rate{20, 2h}});
      EXPECT_EQ(count_admitted(old_release, key, 4), 4);
      EXPECT_EQ(count_admitted(new_release, key, 4), 4);
      EXPECT_EQ(count_admitted(old_release, key, 30), 2);
      EXPECT_EQ(count_admitted(new_release, key, 30), 10);
      EXPECT_EQ(count_admitted(old_release, key, 30), 0);
      EXPECT_EQ(count_admitted(new_release, key, 30), 0);
      old_release.verify();
    }
  }
}

TEST_F(MappedSharing, ReconfigureChangesTheRuleOfOneLimiterAndKeepsUsage) {
  FileLimiter changed = open(Rate{10, 1h});
  FileLimiter unchanged = open(Rate{10, 1h});
  ASSERT_TRUE(unchanged.allow_n("key", 8));
  changed.reconfigure(SlidingLog{Rate{300, 1h}});
  EXPECT_EQ(changed.remaining("key"), 292);
  EXPECT_EQ(unchanged.remaining("key"), 2);
  EXPECT_EQ(unchanged.rule(), AnyAlgorithm{(Rate{10, 1h})});
  for (int call = 0; call < 292; ++call) {
    clock.advance(1ms);
    ASSERT_TRUE(changed.allow("key"));
  }
  EXPECT_FALSE(changed.allow("key"));
  EXPECT_FALSE(unchanged.allow("key"));
}

TEST_F(MappedSharing, ReconfigureToALongerWindowHoldsTheKeysThatMakeNoCall) {
  for (const std::string_view name : AnyAlgorithm::names) {
    FileLimiter limiter = open({name, Rate{10, 1min}});
    const AnyAlgorithm own{name, Rate{10, 2min}};
    for (int call = 0; call < 10; ++call) {
      clock.advance(1ms);
      ASSERT_TRUE(limiter.allow("idle") && limiter.allow("own", own));
    }
    limiter.reconfigure({name, Rate{10, 24h}});
    clock.advance(5min);
    static_cast<void>(limiter.size());  // drops what has expired
    EXPECT_FALSE(limiter.allow("idle")) << name;
    EXPECT_EQ(limiter.used("own", own), 0) << name;
    limiter.verify();
    limiter.reset("idle");
  }
}

TEST_F(MappedSharing, ReconfigureToAShorterWindowFreesNothingForAnotherLimiter) {
  FileLimiter changed = open(Rate{10, 1h});
  FileLimiter unchanged = open(Rate{10, 1h});
  ASSERT_TRUE(unchanged.allow_n("key", 10));
  changed.reconfigure(Rate{10, 1min});
  clock.advance(5min);
  EXPECT_FALSE(unchanged.allow("key"));
}

TEST_F(MappedSharing, OpeningWithAnotherMaxKeysLosesNothing) {
  FileLimiter running = open(Rate{100, 1h}, {.max_keys = 50});
  for (int key = 0; key < 50; ++key) {
    ASSERT_TRUE(running.allow_n(numbered("key", key), 1 + key));
  }
  for (const std::size_t max_keys : {5U, 51U, 5000U, 1U}) {
    FileLimiter other = open(Rate{100, 1h}, {.max_keys = max_keys});
    for (int key = 0; key < 50; ++key) {
      EXPECT_EQ(other.used(numbered("key", key)), 1 + key);
      EXPECT_EQ(running.used(numbered("key", key)), 1 + key);
    }
    other.verify();
  }
  FileLimiter larger = open(Rate{100, 1h}, {.max_keys = 5000, .when_full = WhenFull::deny});
  for (int key = 50; key < 5000; ++key) {
    ASSERT_TRUE(larger.allow(numbered("key", key)));
  }
  EXPECT_EQ(larger.try_acquire("one more").reason, Reason::table_full);
  EXPECT_EQ(running.used("key4999"), 1);
}

TEST_F(MappedSharing, AChildThatDropsItsCopyOfTheLimiterLeavesTheParentsWorking) {
  std::optional<FileLimiter> limiter{std::in_place, path, Rate{10, 1h},
                                     FileLimiter::Options{.max_keys = 10}, clock};
  ASSERT_TRUE(limiter->allow("key"));
  race_processes([&](int) {
    limiter.reset();
    EXPECT_TRUE(open(Rate{10, 1h}).allow("key"));
  });
  EXPECT_EQ(limiter->try_acquire("key").remaining, 4);
}

}  // namespace
}  // namespace sluice::testing
