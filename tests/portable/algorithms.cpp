#include <array>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string>

#include <sluice/sluice.hpp>

#include "portable/check.hpp"

namespace sluice::portable {
namespace {

using namespace std::chrono_literals;

template <class A, class L>
using Manual = RateLimiter<A, ManualClock, L>;

/// What an algorithm admits of 100/s, in the steps of `admits_the_worked_cases`.
using WorkedCases = std::array<Cost, 7>;

template <class A, class L>
void admits_the_worked_cases(const A& rule, const WorkedCases& expected) {
  ManualClock clock;
  Manual<A, L> limiter{rule, clock};
  const auto at = [&](Duration time, int calls) {
    clock.set(time);
    return admitted_of(calls, limiter);
  };
  CHECK(at(0ms, 1) == expected[0]);
  CHECK(at(950ms, 100) == expected[1]);
  CHECK(at(1050ms, 100) == expected[2]);
  limiter.reset();
  CHECK(at(10s + 99ms, 100) == expected[3]);
  CHECK(at(11s, 100) == expected[4]);
  limiter.reset();
  Cost spaced = 0;
  for (int call = 0; call < 120; ++call) {
    spaced += at(20s + call * 10ms, 1);
  }
  CHECK(spaced == expected[5]);
  CHECK(limiter.used() == expected[6]);
  CHECK(at(24h * 30, 5000) == 100);
}

/// With the largest rules this needs every bit of the 128-bit arithmetic.
template <class A, class L>
void is_exact_to_the_nanosecond(const A& rule) {
  ManualClock clock;
  Manual<A, L> limiter{rule, clock};
  const Cost limit = rule.capacity();
  CHECK(limiter.try_acquire(limit + 1).reason == Reason::invalid_cost);
  CHECK(limiter.try_acquire(std::numeric_limits<Cost>::min()).retry_after == never);
  CHECK(!limiter.allow_n(std::numeric_limits<std::uint64_t>::max()));
  CHECK(limiter.try_acquire(limit - 1).remaining == 1);
  CHECK(limiter.try_acquire_up_to(5) == 1);

  const Decision denial = limiter.try_acquire(limit / 3);
  CHECK(denial.reason == Reason::over_limit && denial.limit == limit);
  clock.advance(denial.retry_after - 1ns);
  CHECK(limiter.peek(limit / 3).retry_after == 1ns);
  clock.advance(1ns);
  CHECK(limiter.allow_n(limit / 3));
  clock.advance(std::chrono::years{200});
  CHECK(limiter.remaining() == limit);

  limiter.block_for(5s);
  CHECK(limiter.try_acquire().reason == Reason::blocked);
  clock.advance(5s);
  CHECK(limiter.allow());
}

template <class A>
void settles_permits_and_changes_rules(const A& hundred, const A& two_hundred) {
  Manual<A, Mutex> limiter{hundred, ManualClock{}};
  Permit<> permit = limiter.try_reserve(80);
  CHECK(permit && limiter.remaining() == 20);
  CHECK(permit.settle(30) && !permit.refund() && limiter.remaining() == 70);
  limiter.charge(90);
  CHECK(limiter.used() == 120 && !limiter.allow());
  limiter.reconfigure(two_hundred);
  CHECK(limiter.peek_each()[0].remaining == 80);
  CHECK(limiter.rule().capacity() == 200 && limiter.state_bytes() > 0);
}

template <class L, class Make>
void check_on(const std::string& subject, Make make, const WorkedCases& expected) {
  using A = decltype(make(Rate{1, 1s}));
  tally.subject = subject;
  Cost largest = Rate::max_limit;
  if constexpr (std::same_as<L, Atomic>) largest = Atomic::max_limit<A>;
  admits_the_worked_cases<A, L>(make(Rate{100, 1s}), expected);
  is_exact_to_the_nanosecond<A, L>(make(Rate{7, 1s}));
  is_exact_to_the_nanosecond<A, L>(make(Rate{largest, Rate::max_window}));
}

template <class Make>
void check_on_each_lock(const std::string& name, Make make, const WorkedCases& expected) {
  check_on<NoLock>(name + " on NoLock", make, expected);
  check_on<SpinLock>(name + " on SpinLock", make, expected);
  if constexpr (Atomic::is_supported) check_on<Atomic>(name + " on Atomic", make, expected);
  check_on<Mutex>(name + " on Mutex", make, expected);
  settles_permits_and_changes_rules(make(Rate{100, 1s}), make(Rate{200, 1s}));
}

void gives_the_worked_waits() {
  tally.subject = "waits";
  ManualClock clock;
  Manual<TokenBucket, Mutex> thirds{Rate{3, 1s}, clock};
  Manual<TokenBucket, Mutex> widest{Rate{Rate::max_limit, Rate::max_window}, clock};
  Manual<WeightedWindow, Mutex> weighted{Rate{60, 1min}, clock};
  Manual<RingWindow, Mutex> ring{RingWindow{Rate{10, 1s}, {.buckets = 10}}, clock};
  Manual<SlidingLog, Mutex> log{Rate{3, 1s}, clock};
  CHECK(thirds.allow_n(3) && thirds.try_acquire().retry_after == 333'333'334ns);
  CHECK(widest.allow_n(Rate::max_limit) && weighted.allow_n(60) && ring.allow_n(2));
  clock.set(300ms);
  CHECK(ring.allow_n(8) && log.allow_n(3));
  clock.set(450ms);
  CHECK(ring.peek(1).retry_after == 550ms && ring.peek(5).retry_after == 850ms);
  CHECK(log.peek().retry_after == 850ms && log.entries().size() == 1);
  clock.set(72s);
  CHECK(weighted.allow_n(12));
  CHECK(weighted.peek().retry_after == 1s && weighted.peek().reset_after == 108s);
  clock.set(Rate::max_window / 3);
  CHECK(widest.remaining() == 333'333'333'333'333);
}

void reads_rules_from_text() {
  tally.subject = "text";
  CHECK(Rate::parse("999999999999999/3653day") == Rate{Rate::max_limit, Rate::max_window});
  CHECK(to_string(Rate{5, 250ms}) == "5/250ms");
  CHECK(Rate::try_parse("0/s").error().find("the limit is 0") != std::string::npos);
  admits_the_worked_cases<AnyAlgorithm, Mutex>(
      AnyAlgorithm{"ring_window_strict", Rate::parse("100/s"), {.buckets = 10}},
      {1, 99, 0, 100, 0, 110, 100});
}

void aligns_windows_before_the_epoch() {
  tally.subject = "alignment";
  ManualClock clock;
  clock.set(-3h);
  const FixedWindow daily{Rate{1, 24h}, {.alignment = Alignment::clock, .offset = -2h}};
  Manual<FixedWindow, Mutex> limiter{daily, clock};
  CHECK(limiter.allow() && limiter.peek().retry_after == 1h);
}

template <class A>
A plain(Rate rate) {
  return A{rate};
}

RingWindow loose_ring(Rate rate) {
  return RingWindow{rate, {.buckets = 10}};
}

RingWindow strict_ring(Rate rate) {
  return RingWindow{rate, {.buckets = 10, .strict = true}};
}

}  // namespace

void check_algorithms() {
  check_on_each_lock("fixed", plain<FixedWindow>, {1, 99, 100, 100, 0, 120, 20});
  check_on_each_lock("log", plain<SlidingLog>, {1, 99, 1, 100, 0, 120, 100});
  check_on_each_lock("ring", loose_ring, {1, 99, 1, 100, 100, 120, 100});
  check_on_each_lock("strict ring", strict_ring, {1, 99, 0, 100, 0, 110, 100});
  check_on_each_lock("weighted", plain<WeightedWindow>, {1, 99, 5, 100, 0, 119, 100});
  check_on_each_lock("bucket", plain<TokenBucket>, {1, 100, 10, 100, 90, 120, 1});
  gives_the_worked_waits();
  reads_rules_from_text();
  aligns_windows_before_the_epoch();
}

}  // namespace sluice::portable
