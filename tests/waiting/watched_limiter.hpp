#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/clock/manual_clock.hpp>
#include <sluice/keyed_limiter.hpp>
#include <sluice/rate_limiter.hpp>
#include <sluice/throttle.hpp>

namespace sluice::testing {

using LogLimiter = RateLimiter<SlidingLog, ManualClock>;
using KeyedLogLimiter = KeyedLimiter<std::string, SlidingLog, ManualClock>;

inline SlidingLog per_second(Cost limit) {
  return SlidingLog{Rate{limit, std::chrono::seconds{1}}};
}

/// A real limiter that counts its attempts, and lets a test act around one.
struct WatchedLimiter : LogLimiter {
  using LogLimiter::LogLimiter;

  Decision try_acquire(Cost cost) {
    ++attempts;
    before_attempt(cost);
    const Decision decision = LogLimiter::try_acquire(cost);
    after_attempt();
    return decision;
  }

  std::atomic<int> attempts = 0;
  std::function<void(Cost)> before_attempt = [](Cost) {};
  std::function<void()> after_attempt = [] {};
};

}  // namespace sluice::testing
