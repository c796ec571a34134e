#include <chrono>
#include <string_view>

#include <sluice/sluice.hpp>
#if SLUICE_HAS_THROTTLE
#include <sluice/upstream.hpp>
#endif

#include "portable/check.hpp"

namespace sluice::portable {

void check_upstream() {
#if SLUICE_HAS_THROTTLE
  using namespace std::chrono_literals;
  tally.subject = "Upstream";
  ManualClock clock;
  Upstream api{Provider::standard(), clock};

  UpstreamCall first = api.acquire();
  first.finish(200, [](std::string_view name) {
    if (name == "x-ratelimit-limit") return "5000000000";
    if (name == "x-ratelimit-remaining") return "4999999999";
    return name == "x-ratelimit-reset" ? "60" : "";
  });
  const UpstreamStatus told = api.status();
  CHECK(told.limits.size() == 1 && told.limits[0].remaining == 4'999'999'999);

  UpstreamCall second = api.try_acquire();
  second.finish(429, [](std::string_view name) { return name == "retry-after" ? "7" : ""; });
  CHECK(second.was_refused() && api.status().paused_for == 7s);
  CHECK(api.acquire(0, {.timeout = 6s}).decision().reason == Reason::timed_out);
  clock.advance(1min);
  CHECK(api.try_acquire().decision().allowed);
#endif
}

}  // namespace sluice::portable
