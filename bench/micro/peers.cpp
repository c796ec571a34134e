#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

#if defined(SLUICE_HAS_FOLLY)
#include <folly/TokenBucket.h>
#endif

#include "subject.hpp"

namespace sluice::bench {
namespace {

/// The least that an exact, shared limiter must do to admit: read the clock, and exchange a word.
struct alignas(64) Floor {
  std::atomic<std::int64_t> word{0};

  bool admit() {
    const std::int64_t now = std::chrono::steady_clock::now().time_since_epoch().count();
    std::int64_t seen = word.load(std::memory_order_relaxed);
    while (!word.compare_exchange_weak(seen, now)) {
    }
    return true;
  }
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
  cases.push_back({"admit", "floor", [] {
                     return subject_of(std::make_shared<Floor>(),
                                       [](Floor& floor) { return floor.admit(); });
                   }});
#if defined(SLUICE_HAS_FOLLY)
  cases.push_back({"admit", "folly", [] { return folly_bucket(2e10, 2e9, 0); }});
  cases.push_back({"deny", "folly", [] { return folly_bucket(1e-6, 100, 100); }});
#endif
}

}  // namespace sluice::bench
