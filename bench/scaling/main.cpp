// Times jobs at a size and at ten times it, to show that none grows much faster than its size.
// Argument: the smaller size, by default 10,000.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include <sluice/sluice.hpp>

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;

using Stopwatch = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Limiter = KeyedLimiter<std::size_t, AnyAlgorithm, ManualClock>;

/// Sets up a job of some size, and returns how long the job itself took.
using Job = std::function<Seconds(std::size_t size)>;

constexpr Rate roomy{1'000'000'000, 24h};

enum class Order { oldest_first, newest_first, shuffled };

/// Permits of 2 on one key, settled at `actual`, or dropped where that is negative.
Job end_permits(const AnyAlgorithm& rule, Order order, Cost actual) {
  return [=](std::size_t size) {
    Limiter limiter{rule};
    std::vector<Permit<>> permits;
    while (permits.size() < size) {
      permits.push_back(limiter.try_reserve(0, 2));
    }
    if (order == Order::newest_first) std::ranges::reverse(permits);
    if (order == Order::shuffled) std::ranges::shuffle(permits, std::mt19937_64{1});
    const Stopwatch::time_point start = Stopwatch::now();
    for (Permit<>& permit : permits) {
      if (actual >= 0) permit.settle(actual);
      permit = {};
    }
    return Stopwatch::now() - start;
  };
}

/// As many calls as the log has entries, under the limiter's rule and a shorter one by turns.
Job call_long_log(bool is_peek) {
  return [=](std::size_t size) {
    Limiter limiter{SlidingLog{roomy}};
    for (std::size_t entry = 0; entry < size; ++entry) {
      limiter.charge(0, 1);
    }
    const Stopwatch::time_point start = Stopwatch::now();
    for (std::size_t call = 0; call < size; ++call) {
      const SlidingLog rule{call % 2 == 0 ? Rate{roomy.limit(), 1h} : roomy};
      static_cast<void>(is_peek ? limiter.peek(0, 1, rule) : limiter.try_acquire(0, 1, rule));
    }
    return Stopwatch::now() - start;
  };
}

/// As many new keys as a full table has places, each arriving as an old one expires.
Seconds replace_keys(std::size_t size) {
  ManualClock clock;
  Limiter limiter{TokenBucket{Rate{1, size * 1ms}}, {.max_keys = size, .keep_idle = 1ms}, clock};
  Stopwatch::time_point start;
  for (std::size_t key = 0; key < 2 * size; ++key) {
    if (key == size) start = Stopwatch::now();
    clock.advance(1ms);
    static_cast<void>(limiter.allow(key));
  }
  return Stopwatch::now() - start;
}

void report(const std::string& name, const Job& job, std::size_t size) {
  Seconds small = Seconds::max();
  Seconds large = Seconds::max();
  for (int repetition = 0; repetition < 3; ++repetition) {
    small = std::min(small, job(size));
    large = std::min(large, job(10 * size));
  }
  std::printf("%-56s %10.2f %10.2f %7.1f\n", name.c_str(), 1e3 * small.count(), 1e3 * large.count(),
              large / small);
}

}  // namespace
}  // namespace sluice::bench

int main(int argc, char** argv) {
  using namespace sluice::bench;
  const std::size_t size = argc > 1 ? std::stoul(argv[1]) : 10'000;
  std::printf("%-56s %10s %10s %7s\n", "job", "ms", "ms at 10x", "ratio");
  for (const std::string name : {"sliding_window", "ring_window", "sliding_log", "token_bucket"}) {
    const sluice::AnyAlgorithm rule{name, roomy};
    report(name + ": permits dropped, oldest first", end_permits(rule, Order::oldest_first, -1),
           size);
    report(name + ": permits refunded, oldest first", end_permits(rule, Order::oldest_first, 0),
           size);
    report(name + ": permits halved, oldest first", end_permits(rule, Order::oldest_first, 1),
           size);
    report(name + ": permits halved, newest first", end_permits(rule, Order::newest_first, 1),
           size);
    report(name + ": permits refunded, shuffled", end_permits(rule, Order::shuffled, 0), size);
  }
  report("sliding_log: peeks under another rule", call_long_log(true), size);
  report("sliding_log: calls under two rules by turns", call_long_log(false), size);
  report("new keys on a full table", replace_keys, size);
}
