// An exchange gives each call a weight, and allows 100 in each minute of the wall clock. The client
// waits its turn, and when the exchange answers with Retry-After, all its callers keep quiet.

#include <sluice/sluice.hpp>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

namespace {

using Clock = sluice::ManualClock;  // A real client takes sluice::SystemClock.

/// Stands in for the exchange. It notes when calls arrive, and is too busy for the fourth.
struct Exchange {
  Clock clock;
  std::vector<std::chrono::seconds> arrivals{};

  /// Returns the reply's Retry-After, if it has one.
  std::optional<std::chrono::seconds> send() {
    arrivals.push_back(std::chrono::floor<std::chrono::seconds>(clock.now().time_since_epoch()));
    std::cout << "a call arrives at " << arrivals.back().count() << " s\n";
    return arrivals.size() == 4 ? std::optional{20s} : std::nullopt;
  }
};

}  // namespace

int main() {
  Clock clock;
  clock.set(45s);
  Exchange exchange{clock};

  sluice::RateLimiter limiter{
      sluice::FixedWindow{sluice::Rate{100, 1min}, {.alignment = sluice::Alignment::clock}}, clock};
  sluice::Throttle throttle{limiter};

  // It gives up on a turn that is more than a minute away.
  const auto call = [&](sluice::Cost weight) {
    while (throttle.acquire_for(weight, 1min)) {
      const std::optional<std::chrono::seconds> retry_after = exchange.send();
      if (!retry_after) return;
      throttle.block_for(*retry_after);
    }
  };

  std::thread trader{[&call] {
    call(50);
    call(40);
    call(50);  // It waits for the turn of the minute, not for a whole minute.
    call(1);   // It is told to retry after 20 s, and does.
  }};

  // Time passes whenever the trader sleeps.
  while (clock.now().time_since_epoch() < 80s) {
    clock.wait_for_sleepers(1);
    clock.advance(1s);
  }
  trader.join();

  return exchange.arrivals == std::vector{45s, 45s, 60s, 60s, 80s} ? EXIT_SUCCESS : EXIT_FAILURE;
}
