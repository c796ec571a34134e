// A plan of 10,000 calls a month, of which at most 20 may come at once. The month is the
// calendar's, so the quota is back on the first, however late in the month it was first used.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

#include <sluice/sluice.hpp>

int main() {
  using namespace std::chrono;

  // For midnight elsewhere than in UTC, add {.zone = locate_zone("America/Los_Angeles")}.
  const sluice::CalendarWindow monthly{10'000, sluice::Period::month};
  const sluice::TokenBucket burst{sluice::Rate{10, 1s}, {.burst = 20}};
  using Plan = sluice::AllOf<sluice::CalendarWindow, sluice::TokenBucket>;

  // A server would write KeyedLimiter<std::string, Plan>, which is on the system's clock.
  sluice::ManualClock clock;
  clock.set(sys_days{2027y / February / 27}.time_since_epoch());
  sluice::KeyedLimiter<std::string, Plan, sluice::ManualClock> customers{Plan{monthly, burst},
                                                                         clock};

  // One customer calls as fast as the burst limit lets them, until the plan is used up.
  int admitted = 0;
  sluice::Decision decision = customers.try_acquire("acme");
  for (; decision || decision.limit_index == 1; decision = customers.try_acquire("acme")) {
    admitted += decision ? 1 : 0;
    clock.advance(decision.retry_after);
  }
  std::printf("%d calls admitted; the plan is back in %.1f hours\n", admitted,
              duration<double, hours::period>{decision.retry_after}.count());

  clock.advance(decision.retry_after);
  const bool is_march =
      clock.now().time_since_epoch() == sys_days{2027y / March / 1}.time_since_epoch();
  const bool is_back = customers.allow("acme");
  std::printf("on 1 March the next call is %s\n", is_back ? "admitted" : "denied");
  return admitted == 10'000 && is_march && is_back ? EXIT_SUCCESS : EXIT_FAILURE;
}
