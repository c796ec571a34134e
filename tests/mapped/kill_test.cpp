#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "mapped/fixture.hpp"

namespace sluice::testing {
namespace {

/// The kernel sends this process SIGKILL after the delay, at whatever instruction it has reached.
void kill_self_after(Duration delay) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  timer_t timer{};
  itimerspec when{};
  when.it_value.tv_nsec = delay.count();
  ASSERT_EQ(::timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
  ASSERT_EQ(::timer_settime(timer, 0, &when, nullptr), 0);
}

/// What a victim had finished when it was killed.
struct Progress {
  std::atomic<Cost> charges;
  std::atomic<Cost> contended_charges;
  std::atomic<int> lasting_keys;
  std::atomic<int> openings;
};

/// The parameter says whether another process keeps the file open while the victims die.
class MappedKill : public MappedFixture, public ::testing::WithParamInterface<bool> {
 protected:
  static constexpr int bystanders = 12;
  static constexpr int max_keys = 40;

  static AnyAlgorithm lasting_rule(int number) {
    return nth_algorithm(static_cast<std::uint64_t>(number), Rate{bystanders, one_year});
  }

  FileLimiter open_with(int places) const {
    return open(FixedWindow{Rate{1'000'000'000, one_year}},
                {.max_keys = static_cast<std::size_t>(places)});
  }

  void start_new_file() {
    survivor_.reset();
    std::filesystem::remove(path);
    clock.set(1000h);
    progress->charges = progress->contended_charges = 0;
    progress->lasting_keys = progress->openings = 0;
    FileLimiter limiter = open_with(max_keys);
    for (int key = 0; key < bystanders; ++key) {
      ASSERT_TRUE(limiter.allow_n(numbered("bystander", key), 1 + key, lasting_rule(key)));
    }
    ASSERT_TRUE(limiter.block_for("blocked", one_year));
    if (!GetParam()) return;
    survivor_.emplace(path, limiter.rule(), FileLimiter::Options{.max_keys = max_keys}, clock);
  }

  /// The delays are spread evenly over their orders of magnitude, up to 2^power microseconds.
  void kill_during(Dice& dice, int power, const std::function<void()>& work) {
    const Duration delay{1000 + dice.below(1000 << (3 + dice.below(power - 2)))};
    Child victim{[&] {
      arm = [delay] { kill_self_after(delay); };
      work();
    }};
    ASSERT_EQ(victim.wait(), -SIGKILL);
    clock.advance(10s);
  }

  void with_observer(const std::function<void(FileLimiter&)>& look) {
    if (survivor_) return look(*survivor_);
    FileLimiter restarted = open_with(max_keys);
    look(restarted);
  }

  /// Either a call or `verify` may be the first to meet what the victim left.
  void check(FileLimiter& limiter, bool verifies_first) {
    if (verifies_first) limiter.verify();
    for (int key = 0; key < bystanders; ++key) {
      ASSERT_EQ(limiter.used(numbered("bystander", key), lasting_rule(key)), 1 + key);
    }
    ASSERT_EQ(limiter.peek("blocked").reason, Reason::blocked);
    for (int key = 0; key < progress->lasting_keys; ++key) {
      ASSERT_EQ(limiter.used(numbered("lasting", key)), 3);
    }
    const Cost charged = limiter.used("counter");
    ASSERT_GE(charged, progress->charges);
    ASSERT_LE(charged, progress->charges + 1);
    progress->charges = charged;
    limiter.verify();
  }

  void charge_counter(FileLimiter& limiter) {
    ASSERT_TRUE(limiter.allow("counter"));
    ++progress->charges;
  }

  /// Inserts keys that soon expire, so that the table is often full and keys are dropped.
  void churn(FileLimiter& limiter, Dice& dice) {
    clock.advance(1us);
    const std::string key = numbered("brief", dice.below(200));
    const AnyAlgorithm rule = nth_algorithm(dice.below(60U), Rate{8, 40us});
    switch (dice.below(8)) {
      case 0: return limiter.reset(key);
      case 1: return static_cast<void>(limiter.block_for(key, 30us));
      case 2: return static_cast<void>(limiter.try_reserve(key, 4, rule).settle(1));
      case 3: return charge_counter(limiter);
      default: return static_cast<void>(limiter.allow(key, rule));
    }
  }

  /// A kill must neither use up a place nor add one.
  static void expect_free_places(FileLimiter& limiter, int count) {
    int admitted = 0;
    for (int key = 0; key < count + 5; ++key) {
      admitted += limiter.allow(numbered("filler", key)) ? 1 : 0;
    }
    EXPECT_EQ(admitted, count);
  }

  const SharedWithChildren<Progress> progress;
  /// In a victim: starts the countdown to its death.
  std::function<void()> arm;

 private:
  std::optional<FileLimiter> survivor_;
};

INSTANTIATE_TEST_SUITE_P(, MappedKill, ::testing::Bool(), [](const auto& survives) {
  return survives.param ? "WithASurvivor" : "Alone";
});

TEST_P(MappedKill, WhileKeysAreInsertedAndDroppedLosesAtMostItsOwnCall) {
  Cost charges = 0;
  for (int seed = 0; seed < 20 * run_length(); ++seed) {
    Dice dice{seed};
    start_new_file();
    with_observer([&](FileLimiter& limiter) { charge_counter(limiter); });
    for (int round = 0; round < 50; ++round) {
      kill_during(dice, 10, [&] {
        FileLimiter limiter = open_with(max_keys);
        Dice own_dice{seed * 50 + round};
        for (int call = 0; !HasFailure(); ++call) {
          if (call == 5) arm();  // The first calls of a process mostly wait for pages.
          churn(limiter, own_dice);
        }
      });
      with_observer([&](FileLimiter& limiter) { check(limiter, dice.one_in(2)); });
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", round " << round;
    }
    charges += progress->charges;
    with_observer(
        [](FileLimiter& limiter) { expect_free_places(limiter, max_keys - bystanders - 2); });
    ASSERT_FALSE(HasFailure()) << "seed " << seed;
  }
  EXPECT_GT(charges, 500);
}

TEST_P(MappedKill, WhileTheFileGrowsLosesAtMostItsOwnCall) {
  int openings = 0;
  int power = 11;
  for (int seed = 0; seed < 60 * run_length(); ++seed) {
    Dice dice{seed};
    start_new_file();
    for (int round = 0; round < 5; ++round) {
      kill_during(dice, power, [&] {
        arm();
        // The growth is bounded, for a victim whose signal is late.
        while (progress->openings < 12 && !HasFailure()) {
          const int step = 1 + progress->openings;
          FileLimiter limiter = open_with(max_keys * (1 + step / 2 * 2));
          const std::string key = numbered("lasting", progress->lasting_keys);
          limiter.reset(key);
          ASSERT_TRUE(limiter.allow_n(key, 3));
          ++progress->lasting_keys;
          open(SlidingLog{Rate{12 * step, 1s}}, {.max_keys = 1});
          charge_counter(limiter);
          ++progress->openings;
        }
        ::pause();
      });
      with_observer([&](FileLimiter& limiter) { check(limiter, dice.one_in(2)); });
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", round " << round;
    }
    openings += progress->openings;
    // On a slow machine, victims need longer to reach the end of a growth.
    if (openings == 0 && power < 18) ++power;
  }
  EXPECT_GT(openings, 0);
}

TEST_P(MappedKill, OfTwoProcessesThatContendHangsNeither) {
  for (int seed = 0; seed < 5 * run_length(); ++seed) {
    Dice dice{seed};
    start_new_file();
    for (int round = 0; round < 20; ++round) {
      const Duration first_delay{100'000 + dice.below(500'000)};
      const auto contend = [&](Duration delay) {
        FileLimiter limiter = open_with(max_keys);
        kill_self_after(delay);
        while (limiter.allow("contended"))
          ++progress->contended_charges;
      };
      Child first{[&] { contend(first_delay); }};
      Child second{[&] { contend(2 * first_delay); }};
      ASSERT_EQ(first.wait(), -SIGKILL);
      ASSERT_EQ(second.wait(), -SIGKILL);
      with_observer([&](FileLimiter& limiter) {
        check(limiter, dice.one_in(2));
        const Cost charged = limiter.used("contended");
        EXPECT_GE(charged, progress->contended_charges);
        EXPECT_LE(charged, progress->contended_charges + 2);
        progress->contended_charges = charged;
      });
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", round " << round;
    }
  }
}

using MappedCreation = MappedFixture;

TEST_F(MappedCreation, ThatIsKilledLeavesAFileThatTheNextProcessCanUse) {
  Dice dice{1};
  for (int round = 0; round < 300 * run_length(); ++round) {
    std::filesystem::remove(path);
    const Duration delay{1000 + dice.below(20'000 << dice.below(6))};
    Child victim{[&] {
      kill_self_after(delay);
      const FileLimiter limiter = open(Rate{10, 1h});
      ::pause();
    }};
    ASSERT_EQ(victim.wait(), -SIGKILL);
    FileLimiter limiter = open(Rate{10, 1h}, {.max_keys = 1 + dice.below(200U)});
    ASSERT_EQ(limiter.try_acquire("key").remaining, 9);
    limiter.verify();
  }
}

}  // namespace
}  // namespace sluice::testing
