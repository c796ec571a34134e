#include <chrono>
#include <concepts>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <benchmark/benchmark.h>

#include <sluice/sluice.hpp>

#include "own_times.hpp"
#include "subject.hpp"

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;

/// Never reached, with a window so short that it turns many times in a run. The log's limit is the
/// largest that `Atomic` takes.
template <class A>
constexpr Rate generous =
    std::same_as<A, SlidingLog> ? Rate{1 << 20, 4ms} : Rate{2'000'000'000, 500us};

/// Never reached, with a window that is long beside `CoarseClock`'s tick.
constexpr Rate generous_by_ticks{2'000'000'000, 100ms};

/// Once spent, it frees nothing for weeks.
constexpr Rate scarce{100, Rate::max_window};

/// `SteadyClock`, held back while the quota is spent, so that the timed denials come years later.
struct LaggingClock {
  std::shared_ptr<Duration> lag = std::make_shared<Duration>();

  [[nodiscard]] SteadyClock::time_point now() const { return SteadyClock::now() - *lag; }
};

constexpr auto allow = [](auto& limiter) { return limiter.allow(); };

constexpr auto try_acquire = [](auto& limiter) {
  Decision decision = limiter.try_acquire();
  benchmark::DoNotOptimize(&decision);  // every field is computed
  return decision.allowed;
};

template <class Target, class A, class Call>
Subject admitting(const A& algorithm, Call call) {
  return subject_of(std::make_shared<Target>(algorithm), call);
}

template <class Target, class A, class Call>
Subject denying(const A& algorithm, Call call) {
  auto limiter = std::make_shared<Target>(algorithm);
  while (limiter->allow()) {
  }
  return subject_of(std::move(limiter), call);
}

template <class A>
Subject denying_late(const A& algorithm) {
  const LaggingClock clock;
  auto limiter = std::make_shared<RateLimiter<A, LaggingClock, Atomic>>(algorithm, clock);
  for (*clock.lag = scarce.window() / 2; limiter->allow();) {
    *clock.lag -= scarce.window() / 1000;
  }
  *clock.lag = {};
  while (limiter->allow()) {  // only a bucket has anything left
  }
  return subject_of(std::move(limiter), allow);
}

template <class A>
struct Rules {
  std::string name;
  std::function<A(Rate)> with;
};

template <class L, class A, class Call>
void add_both_verdicts(Cases& cases, const std::string& prefix, const Rules<A>& rules, Call call) {
  using Target = RateLimiter<A, SteadyClock, L>;
  constexpr bool is_thread_safe = !std::same_as<L, NoLock>;
  cases.push_back({"admit", prefix + rules.name,
                   [=] { return admitting<Target>(rules.with(generous<A>), call); },
                   is_thread_safe});
  cases.push_back({"deny", prefix + rules.name,
                   [=] { return denying<Target>(rules.with(scarce), call); }, is_thread_safe});
}

template <class A>
void add_algorithm(Cases& cases, const Rules<A>& rules) {
  add_both_verdicts<NoLock>(cases, "allow/NoLock/", rules, allow);
  add_both_verdicts<Mutex>(cases, "allow/Mutex/", rules, allow);
  add_both_verdicts<SpinLock>(cases, "allow/SpinLock/", rules, allow);
  add_both_verdicts<Atomic>(cases, "allow/Atomic/", rules, allow);
  add_both_verdicts<Atomic>(cases, "try_acquire/Atomic/", rules, try_acquire);
  cases.push_back({"admit", "allow/Atomic/FastClock/" + rules.name, [=] {
                     return admitting<RateLimiter<A, FastClock, Atomic>>(rules.with(generous<A>),
                                                                         allow);
                   }});
  cases.push_back({"deny", "allow/Atomic/FastClock/" + rules.name, [=] {
                     return denying<RateLimiter<A, FastClock, Atomic>>(rules.with(scarce), allow);
                   }});
  cases.push_back({"admit", "allow/Leased/CoarseClock/" + rules.name, [=] {
                     return admitting<LeasedLimiter<A, CoarseClock>>(rules.with(generous_by_ticks),
                                                                     allow);
                   }});
  cases.push_back({"deny", "allow/Leased/CoarseClock/" + rules.name, [=] {
                     return denying<LeasedLimiter<A, CoarseClock>>(rules.with(scarce), allow);
                   }});
  cases.push_back({"deny_late", "allow/Atomic/" + rules.name,
                   [=] { return denying_late(rules.with(scarce)); }});
}

/// A clock of the user's, which a locked limiter reads only under its lock.
struct OwnClock : SteadyClock {};

/// The limiter that a user gets who names no type, and the same with every call on a `std::mutex`.
void add_defaults(Cases& cases) {
  const auto add = [&]<class Target>(const std::string& name, Target* /*type*/) {
    cases.push_back({"admit", name,
                     [] { return admitting<Target>(generous<SlidingWindow>, allow); }, true, true});
    cases.push_back({"deny", name, [] { return denying<Target>(scarce, allow); }, true, true});
  };
  add("default", static_cast<RateLimiter<>*>(nullptr));
  add("allow/std::mutex/sliding_window",
      static_cast<RateLimiter<SlidingWindow, OwnClock, std::mutex>*>(nullptr));
}

template <class A>
Rules<A> plain(std::string name) {
  return {std::move(name), [](Rate rate) { return A{rate}; }};
}

}  // namespace

void add_limiters(Cases& cases) {
  benchmark::AddCustomContext("FastClock", std::string{FastClock{}.source()});
  add_defaults(cases);
  add_own_times(cases, "allow_at/NoLock/sliding_log", [](Rate rate) {
    using Target = RateLimiter<SlidingLog, SteadyClock, NoLock>;
    return std::make_shared<Target>(SlidingLog{rate, {.preallocate = true}});
  });
  add_algorithm(cases, plain<SlidingWindow>("sliding_window"));
  add_algorithm(cases, plain<FixedWindow>("fixed_window"));
  add_algorithm(cases, plain<SlidingLog>("sliding_log"));
  add_algorithm(cases, plain<RingWindow>("ring_window"));
  add_algorithm<RingWindow>(cases, {"ring_window_strict", [](Rate rate) {
                                      return RingWindow{rate, {.strict = true}};
                                    }});
  add_algorithm(cases, plain<WeightedWindow>("weighted_window"));
  add_algorithm(cases, plain<TokenBucket>("token_bucket"));
}

}  // namespace sluice::bench
