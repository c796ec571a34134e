#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <random>
#include <utility>
#include <vector>

#include <sluice/sluice.hpp>

#include "support/dense_traffic.hpp"
#include "support/limiter_handle.hpp"
#include "support/printers.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// Every admission with its time, and nothing clever.
class AdmissionList {
 public:
  explicit AdmissionList(Duration window) : window_{window} {}

  /// Returns a number for `lower`.
  std::size_t add(Duration time, Cost cost) {
    admissions_.emplace_back(time, cost);
    return admissions_.size() - 1;
  }

  void lower(std::size_t number, Cost cost) { admissions_[number].second = cost; }

  /// The cost and the number of the admissions that count.
  [[nodiscard]] std::pair<Cost, int> counting(Duration now) const {
    std::pair<Cost, int> sum{};
    for (std::size_t left = admissions_.size(); left > 0; --left) {
      const auto& [time, cost] = admissions_[left - 1];
      if (now - time >= window_) break;
      sum = {sum.first + cost, sum.second + (cost > 0 ? 1 : 0)};
    }
    return sum;
  }

 private:
  Duration window_;
  std::vector<std::pair<Duration, Cost>> admissions_;
};

/// What a sliding window's state took after its last charge. A limiter counts its permits too.
std::size_t state_bytes = 0;

struct MeasuredWindow : SlidingWindow {
  using SlidingWindow::SlidingWindow;

  bool try_charge(State& state, Duration now, Cost cost) const {
    const bool fits = SlidingWindow::try_charge(state, now, cost);
    state_bytes = sizeof state + heap_bytes(state);
    return fits;
  }

  void charge(State& state, Duration now, Cost cost) const {
    SlidingWindow::charge(state, now, cost);
    state_bytes = sizeof state + heap_bytes(state);
  }

  /// It grows as a key's does.
  static void prepare(State& /*state*/) {}
};

/// A sliding window, a log and a list, fed the same seeded calls.
class WindowWalk {
 public:
  WindowWalk(Rate rate, std::uint64_t seed, bool overdraws)
      : rate_{rate}, traffic_{rate, seed}, overdraws_{overdraws} {}

  void step() {
    clock_.advance(traffic_.step());
    const std::int64_t choice = traffic_.below(16);
    if (choice < 3 && !held_.empty()) {
      settle(static_cast<std::size_t>(traffic_.below(std::ssize(held_))));
    } else if (overdraws_ && choice < 12) {
      const Cost cost = traffic_.cost();
      window_.charge(cost);
      log_.charge(cost);
      list_.add(now(), cost);
    } else {
      reserve(traffic_.cost());
    }
    check();
  }

  int exact_checks = 0;
  int overcounts = 0;
  int denials = 0;
  std::size_t most_bytes = 0;

 private:
  struct Held {
    Permit<> in_window;
    Permit<> in_log;
    std::size_t number;
    Cost cost;
  };

  [[nodiscard]] Duration now() const { return clock_.now().time_since_epoch(); }

  void reserve(Cost cost) {
    const Cost counted = list_.counting(now()).first;
    Permit<> permit = window_.try_reserve(cost);
    if (!permit) {
      ++denials;
      EXPECT_LT(rate_.limit() - counted - cost, rate_.limit() / 100);
      return;
    }
    EXPECT_LE(counted + cost, rate_.limit());
    held_.push_back({std::move(permit), log_.try_reserve(cost), list_.add(now(), cost), cost});
    if (traffic_.settles_at_once()) settle(held_.size() - 1);
    if (held_.size() > 40) held_.pop_front();
  }

  void settle(std::size_t index) {
    Held held = std::move(held_[index]);
    held_.erase(held_.begin() + static_cast<std::ptrdiff_t>(index));
    const Cost actual = traffic_.actual(held.cost);
    held.in_window.settle(actual);
    held.in_log.settle(actual);
    list_.lower(held.number, actual);
  }

  void check() {
    const auto [counted, admissions] = list_.counting(now());
    const Cost used = window_.used();
    EXPECT_GE(used, counted);
    if (!overdraws_) {
      EXPECT_LE(used - counted, rate_.limit() / 100);
    }
    overcounts += used > counted ? 1 : 0;
    // An admission that was refunded at once has still been the 101st.
    if (admissions >= 100) exact_from_ = now() + rate_.window();
    if (now() >= exact_from_) {
      const Cost cost = 1 + traffic_.below(rate_.limit());
      EXPECT_EQ(window_.peek(cost), log_.peek(cost));
      ++exact_checks;
    }
    most_bytes = std::max(most_bytes, state_bytes);
  }

  Rate rate_;
  DenseTraffic traffic_;
  bool overdraws_;
  ManualClock clock_;
  RateLimiter<MeasuredWindow, ManualClock, NoLock> window_{rate_, clock_};
  RateLimiter<SlidingLog, ManualClock, NoLock> log_{rate_, clock_};
  AdmissionList list_{rate_.window()};
  std::deque<Held> held_;
  Duration exact_from_{};
};

TEST(SlidingWindow, KeepsItsThreePromisesUnderCostsAndRefunds) {
  std::uint64_t seed = 0;
  int overcounts = 0;
  for (const Rate rate : dense_rates()) {
    WindowWalk walk{rate, ++seed, false};
    for (int step = 0; step < 12'000; ++step) {
      walk.step();
      ASSERT_FALSE(HasFailure()) << to_string(rate) << ", step " << step;
    }
    EXPECT_GT(walk.exact_checks, 100) << to_string(rate);
    EXPECT_GT(walk.denials, 100) << to_string(rate);
    EXPECT_LE(walk.most_bytes, 4096U) << to_string(rate);
    overcounts += walk.overcounts;
  }
  EXPECT_GT(overcounts, 1000);
}

TEST(SlidingWindow, ForgetsNothingAndStaysSmallFarPastItsLimit) {
  std::uint64_t seed = 100;
  for (const Rate rate : dense_rates()) {
    WindowWalk walk{rate, ++seed, true};
    for (int step = 0; step < 6000; ++step) {
      walk.step();
      ASSERT_FALSE(HasFailure()) << to_string(rate) << ", step " << step;
    }
    EXPECT_LE(walk.most_bytes, 4096U) << to_string(rate);
  }
}

TEST(SlidingWindow, TheHundredAndFirstAdmissionIsTheFirstToShareAnEntry) {
  for (const LockKind lock : {LockKind::mutex, LockKind::atomic}) {
    ManualClock clock;
    const auto limiter = make_limiter({Kind::window, lock},
                                      {.kind = Kind::window, .limit = 300, .window = 1s}, clock);
    for (int call = 0; call < 103; ++call) {
      clock.set(call * 1ms);
      ASSERT_TRUE(limiter->allow());
    }
    // The calls at 99, 100 and 101 ms fill one entry of 1% of the limit.
    for (const auto& [time, used] : {std::pair{1098ms, 4}, {1100ms, 4}, {1101ms, 1}, {1102ms, 0}}) {
      clock.set(time);
      EXPECT_EQ(limiter->used(), used) << time.count();
    }
  }
}

TEST(SlidingWindow, DecidesAlikeOnAtomicAndUnderALock) {
  for (const Rate rate : dense_rates()) {
    if (rate.limit() > Atomic::max_limit<SlidingWindow>) continue;
    ManualClock clock;
    const Rule rule{.kind = Kind::window, .limit = rate.limit(), .window = rate.window()};
    const auto locked = make_limiter({Kind::window, LockKind::mutex}, rule, clock);
    const auto lock_free = make_limiter({Kind::window, LockKind::atomic}, rule, clock);
    DenseTraffic traffic{rate, 5};
    for (int step = 0; step < 12'000; ++step) {
      clock.advance(traffic.step());
      const Cost cost = traffic.cost();
      ASSERT_EQ(lock_free->try_acquire(cost), locked->try_acquire(cost)) << step;
    }
  }
}

TEST(SlidingWindow, KeepsItsPromisesWithTheMostEntriesThatAdmissionsCanMake) {
  for (const LockKind lock : {LockKind::mutex, LockKind::atomic}) {
    ManualClock clock;
    const auto limiter = make_limiter(
        {Kind::window, lock}, {.kind = Kind::window, .limit = 1'000'000, .window = 1s}, clock);
    AdmissionList list{1s};
    for (int call = 0; call < 3000; ++call) {
      clock.advance(call % 300 == 0 ? 700ms : 1ms);
      const Duration now = clock.now().time_since_epoch();
      const Cost cost = call % 300 < 100 || call % 2 == 1 ? 1 : 10'000;
      if (limiter->allow_n(cost)) list.add(now, cost);
      const Cost excess = limiter->used() - list.counting(now).first;
      ASSERT_TRUE(excess >= 0 && excess <= 10'000) << call << ": " << excess;
    }
  }
}

}  // namespace
}  // namespace sluice::testing
