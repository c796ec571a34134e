#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <stdexcept>
#include <string>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/clock/manual_clock.hpp>
#include <sluice/keyed_limiter.hpp>
#include <sluice/rate_limiter.hpp>
#include <sluice/waiting/throttle.hpp>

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

/// The faults that a test can switch on in a `FallibleLimiter`.
struct Faults {
  std::atomic<bool> hash = false;
  std::atomic<bool> equality = false;
  std::atomic<bool> clock = false;
};

inline void throw_if(bool is_faulty) {
  if (is_faulty) throw std::runtime_error{"fault"};
}

struct FallibleKey {
  int number;
  const Faults* faults;

  bool operator==(const FallibleKey& other) const {
    throw_if(faults->equality);
    return number == other.number;
  }
};

struct FallibleHash {
  std::size_t operator()(const FallibleKey& key) const {
    throw_if(key.faults->hash);
    return static_cast<std::size_t>(key.number);
  }
};

struct FallibleClock : ManualClock {
  [[nodiscard]] time_point now() const {
    throw_if(faults->clock);
    return ManualClock::now();
  }

  const Faults* faults;
};

/// A real keyed limiter whose hash, key comparison and clock can be made to throw.
using FallibleLimiter = KeyedLimiter<FallibleKey, SlidingLog, FallibleClock, Mutex, FallibleHash>;

/// A real keyed limiter that counts its attempts.
struct CountingLimiter : KeyedLogLimiter {
  using KeyedLogLimiter::KeyedLogLimiter;

  Decision try_acquire(KeyView key, Cost cost) {
    ++attempts;
    return KeyedLogLimiter::try_acquire(key, cost);
  }

  int attempts = 0;
};

}  // namespace sluice::testing
