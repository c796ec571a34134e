// Uses an algorithm by its name alone. `check` builds this on headers that list it.

#include <chrono>
#include <string>

#include <sluice/policy.hpp>
#include <sluice/sluice.hpp>

using namespace std::chrono_literals;

namespace {

/// Whether `admits()` keeps 2 a minute, with a count that only a quiet minute ends.
bool waits_for_quiet(sluice::ManualClock& clock, const auto& admits) {
  const auto after = [&](sluice::Duration pause) {
    clock.advance(pause);
    return admits();
  };
  return after(1h) && after(50s) && !after(50s) && after(10s);
}

}  // namespace

int main() {
  sluice::ManualClock clock;
  sluice::KeyedLimiter<std::string, sluice::AnyAlgorithm, sluice::ManualClock> limiter{
      {"quiet_window", sluice::Rate{2, 1min}}, {}, clock};
  if (!limiter.try_reserve("key", 2).refund() || limiter.used("key") != 0) return 1;
  if (!waits_for_quiet(clock, [&] { return limiter.allow("key"); })) return 2;

  sluice::Policy policy{{.limits = {{.name = "all", .rate = limiter.rule()}}},
                        {.now = [&] { return clock.now().time_since_epoch(); }}};
  return waits_for_quiet(clock, [&] { return policy.check({}).decision().allowed; }) ? 0 : 3;
}
