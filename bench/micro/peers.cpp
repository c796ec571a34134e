#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#if defined(SLUICE_HAS_FOLLY)
#include <folly/TokenBucket.h>
#endif

#include <sluice/sluice.hpp>

#include "own_times.hpp"
#include "subject.hpp"

namespace sluice::bench {
namespace {

/// The least that an exact, shared limiter must do: read the clock, and then exchange a word to
/// admit, or load it to deny.
template <class Clock>
struct alignas(64) Floor {
  Clock clock;
  std::atomic<std::int64_t> word{0};

  bool admit() {
    const std::int64_t now = clock.now().time_since_epoch().count();
    std::int64_t seen = word.load(std::memory_order_relaxed);
    while (!word.compare_exchange_weak(seen, now)) {
    }
    return true;
  }

  bool deny() {
    return clock.now().time_since_epoch().count() < word.load(std::memory_order_acquire);
  }
};

template <class Clock>
void add_floor(Cases& cases, const std::string& name) {
  using Target = Floor<Clock>;
  cases.push_back({"admit", name, [] {
                     return subject_of(std::make_shared<Target>(),
                                       [](Target& floor) { return floor.admit(); });
                   }});
  cases.push_back({"deny", name, [] {
                     return subject_of(std::make_shared<Target>(),
                                       [](Target& floor) { return floor.deny(); });
                   }});
}

/// What one writes by hand for an exact limit on one thread, where every call costs 1.
class RingOfTimestamps {
 public:
  explicit RingOfTimestamps(Rate rate)
      : window_{rate.window()}, times_(static_cast<std::size_t>(rate.limit()), -window_) {}

  bool allow_at(SteadyClock::time_point time) {
    const Duration now = time.time_since_epoch();
    if (now - times_[oldest_] < window_) return false;
    times_[oldest_] = now;
    oldest_ = oldest_ + 1 == times_.size() ? 0 : oldest_ + 1;
    return true;
  }

 private:
  Duration window_;
  std::vector<Duration> times_;
  std::size_t oldest_ = 0;
};

#if defined(SLUICE_HAS_FOLLY)
Subject folly_bucket(double per_second, double burst, double spent) {
  auto bucket = std::make_shared<folly::TokenBucket>(
      per_second, burst, folly::TokenBucket::defaultClockNow() - (burst - spent) / per_second);
  return subject_of(std::move(bucket), [](folly::TokenBucket& peer) { return peer.consume(1); });
}
#endif

}  // namespace

void add_peers(Cases& cases) {
  add_floor<SteadyClock>(cases, "floor");
  add_floor<FastClock>(cases, "floor/FastClock");
  add_own_times(cases, "floor_at/ring_of_timestamps",
                [](Rate rate) { return std::make_shared<RingOfTimestamps>(rate); });
#if defined(SLUICE_HAS_FOLLY)
  // folly denies a thread that stalls, after it read the clock, for as long as the burst takes to
  // refill. Here that is 100 s.
  cases.push_back({"admit", "folly", [] { return folly_bucket(2e10, 2e12, 0); }, true, true});
  cases.push_back({"deny", "folly", [] { return folly_bucket(1e-6, 100, 100); }, true, true});
#endif
}

}  // namespace sluice::bench
