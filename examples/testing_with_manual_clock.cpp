// Code that takes its clock as a parameter can be tested over an hour without waiting for one.

#include <sluice/sluice.hpp>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string_view>

using namespace std::chrono_literals;

namespace {

// The code under test: it sends at most three alerts in any hour.
template <class Clock = sluice::SteadyClock>
class Pager {
 public:
  explicit Pager(Clock clock = {}) : limiter_{sluice::SlidingLog{sluice::Rate{3, 1h}}, clock} {}

  void alert() {
    if (limiter_.allow()) ++sent_;
  }

  [[nodiscard]] int sent() const { return sent_; }

 private:
  sluice::RateLimiter<sluice::SlidingLog, Clock> limiter_;
  int sent_ = 0;
};

}  // namespace

int main() {
  bool passed = true;
  const auto expect = [&passed](bool holds, std::string_view claim) {
    std::cout << (holds ? "ok:     " : "FAILED: ") << claim << '\n';
    passed = passed && holds;
  };

  sluice::ManualClock clock;  // Copies share one time, so the test moves the pager's clock.
  Pager pager{clock};

  for (int alert = 0; alert < 10; ++alert) {
    pager.alert();
  }
  expect(pager.sent() == 3, "ten alerts at once send three");

  clock.advance(1h - 1ns);
  pager.alert();
  expect(pager.sent() == 3, "a nanosecond before the hour is over, none is sent");

  clock.advance(1ns);
  pager.alert();
  expect(pager.sent() == 4, "on the hour, alerts are sent again");

  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
