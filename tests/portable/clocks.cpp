#include <chrono>
#include <thread>

#include <sluice/sluice.hpp>

#include "portable/check.hpp"

namespace sluice::portable {
namespace {

using namespace std::chrono_literals;

// MinGW cannot make a std::mutex at compile time.
constinit RateLimiter<TokenBucket, SteadyClock, SpinLock> made_before_main{Rate{2, 24h}};

/// A clock in the wrong unit fails one of the two halves, however slow the machine.
template <class C>
void follows_real_time(const char* name) {
  tally.subject = name;
  RateLimiter<TokenBucket, C, NoLock> limiter{Rate{1, 24h}};
  const auto start = std::chrono::steady_clock::now();
  CHECK(limiter.allow());
  std::this_thread::sleep_for(60ms);
  const Duration passed = 24h - limiter.try_acquire().retry_after;
  CHECK(passed >= 20ms);
  CHECK(passed <= 2 * (std::chrono::steady_clock::now() - start) + 1s);
}

}  // namespace

void check_clocks() {
  follows_real_time<SteadyClock>("SteadyClock");
  follows_real_time<SystemClock>("SystemClock");
  follows_real_time<FastClock>("FastClock");
  follows_real_time<CoarseClock>("CoarseClock");
  CHECK(CoarseClock::resolution() > 0ns && CoarseClock::resolution() <= 20ms);
  tally.subject = "constinit";
  CHECK(admitted_of(3, made_before_main) == 2);
}

}  // namespace sluice::portable
