#include "pick/replay.hpp"

#include <algorithm>

#include <sluice/sluice.hpp>

#include "pick/read_ahead.hpp"

namespace sluice::pick {
namespace {

// A lock-free log allocates by its limit, up to 32 MiB, so the keys take turns on one limiter.
template <class Lock, class Algorithm>
Replay replay_on(const Traffic& traffic, const EventsByKey& groups, const Algorithm& algorithm) {
  Replay result{.verdicts = Verdicts(traffic.events.size())};
  ManualClock clock;
  RateLimiter<Algorithm, ManualClock, Lock> limiter{algorithm, clock};
  ReadAhead ahead{traffic, groups};
  for (const auto& positions : groups) {
    limiter.reset();
    for (const std::size_t position : positions) {
      ahead.step();
      const Event& event = traffic.events[position];
      clock.set(event.time);
      result.verdicts[position] = limiter.allow_n(event.cost);
      result.state_bytes = std::max(result.state_bytes, limiter.state_bytes());
    }
  }
  return result;
}

}  // namespace

std::optional<Replay> replay(const Traffic& traffic, const EventsByKey& groups,
                             const AnyAlgorithm& algorithm, LockKind lock) {
  return algorithm.visit(
      [&]<detail::ChosenByName Algorithm>(const Algorithm& concrete) -> std::optional<Replay> {
        if (lock == LockKind::mutex) return replay_on<Mutex>(traffic, groups, concrete);
        if (concrete.capacity() > Atomic::max_limit<Algorithm>) return std::nullopt;
        return replay_on<Atomic>(traffic, groups, concrete);
      });
}

}  // namespace sluice::pick
