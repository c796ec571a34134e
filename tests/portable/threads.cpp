#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <thread>
#include <type_traits>

#include <sluice/sluice.hpp>

#include "portable/check.hpp"

namespace sluice::portable {
namespace {

using namespace std::chrono_literals;

constexpr Rate raced_rate{20'000, 1h};

/// Four threads ask for twice `raced_rate` between them.
Cost admitted_in_race(const std::function<bool(int)>& allow) {
  std::atomic<Cost> admitted{0};
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread{[&] {
      for (int call = 0; call < 10'000; ++call) {
        if (allow(call)) ++admitted;
      }
    }};
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  return admitted;
}

template <class A, class L>
void admits_exactly_the_limit_in_a_race() {
  RateLimiter<A, ManualClock, L> limiter{raced_rate, ManualClock{}};
  CHECK(admitted_in_race([&](int) { return limiter.allow(); }) == raced_rate.limit());
}

template <class L>
void race_on(const char* name) {
  tally.subject = name;
  if constexpr (Atomic::is_supported || !std::is_same_v<L, Atomic>) {
    admits_exactly_the_limit_in_a_race<FixedWindow, L>();
    admits_exactly_the_limit_in_a_race<SlidingLog, L>();
    admits_exactly_the_limit_in_a_race<SlidingWindow, L>();
    admits_exactly_the_limit_in_a_race<RingWindow, L>();
    admits_exactly_the_limit_in_a_race<WeightedWindow, L>();
    admits_exactly_the_limit_in_a_race<TokenBucket, L>();
  }
}

void leases_and_keys_lose_no_charge() {
  tally.subject = "race on leases and keys";
  LeasedLimiter leased{raced_rate, ManualClock{}};
  const Cost raced = admitted_in_race([&](int) { return leased.allow(); });
  CHECK(raced + admitted_of(1000, leased) == raced_rate.limit());

  KeyedLimiter<std::string, AnyAlgorithm, ManualClock> keyed{
      AnyAlgorithm{"sliding_log", Rate{20, 1h}}, ManualClock{}};
  CHECK(admitted_in_race([&](int call) { return keyed.allow(std::to_string(call % 1000)); }) ==
        raced_rate.limit());
}

#if SLUICE_HAS_THROTTLE
void a_waiter_is_admitted_cancelled_or_timed_out() {
  tally.subject = "Throttle";
  ManualClock clock;
  RateLimiter limiter{TokenBucket{Rate{1, 1s}}, clock};
  Throttle throttle{limiter};
  CHECK(throttle.reserve(1));
  CHECK(throttle.acquire_for(1, 999ms).reason == Reason::timed_out);

  CHECK(throttle.acquire({.priority = Priority::high, .timeout = 999ms}).reason ==
        Reason::timed_out);

  Decision answer;
  const auto answer_after = [&](const std::function<void(std::jthread&)>& event) {
    std::jthread waiter{[&](const std::stop_token& stop) { answer = throttle.acquire(1, stop); }};
    clock.wait_for_sleepers(1);
    event(waiter);
    waiter.join();
    return answer.reason;
  };
  CHECK(answer_after([](std::jthread& waiter) { waiter.request_stop(); }) == Reason::cancelled);
  CHECK(answer_after([&](std::jthread&) { clock.advance(1s); }) == Reason::admitted);
}

void an_urgent_waiter_goes_first() {
  ManualClock clock;
  RateLimiter limiter{TokenBucket{Rate{1, 1s}}, clock};
  Throttle throttle{limiter};
  CHECK(throttle.acquire());
  Decision low;
  std::jthread first{[&](const std::stop_token& stop) {
    low = throttle.acquire({.priority = Priority::low, .stop = stop});
  }};
  clock.wait_for_sleepers(1);
  Decision high;
  std::jthread second{[&] { high = throttle.acquire({.priority = Priority::high}); }};
  while (throttle.waiting() < 2) {
    std::this_thread::yield();
  }
  clock.advance(1s);
  second.join();
  first.request_stop();
  first.join();
  CHECK(high.allowed && low.reason == Reason::cancelled);
}

void a_waiter_sleeps_in_real_time() {
  const auto start = std::chrono::steady_clock::now();
  RateLimiter limiter{TokenBucket{Rate{1, 20ms}}};
  Throttle throttle{limiter};
  CHECK(throttle.acquire() && throttle.acquire());
  CHECK(std::chrono::steady_clock::now() - start >= 20ms);
}
#endif

}  // namespace

void check_threads() {
  race_on<Mutex>("race on Mutex");
  race_on<SpinLock>("race on SpinLock");
  race_on<Atomic>("race on Atomic");
  leases_and_keys_lose_no_charge();
#if SLUICE_HAS_THROTTLE
  a_waiter_is_admitted_cancelled_or_timed_out();
  an_urgent_waiter_goes_first();
  a_waiter_sleeps_in_real_time();
#endif
}

}  // namespace sluice::portable
