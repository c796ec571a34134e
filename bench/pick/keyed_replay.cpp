#include "pick/keyed_replay.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <sluice/sluice.hpp>

#include "pick/read_ahead.hpp"

namespace sluice::pick {
namespace {

constexpr std::size_t least_calls_per_reading = 64;

/// Counts live keys exactly. A limiter's size() also holds those that it has yet to drop.
class LiveKeys {
 public:
  explicit LiveKeys(std::size_t keys) : expiries_(keys, Duration::min()) {}

  void expect(KeyId key) const { prefetch(&expiries_[key]); }

  /// Times never go back, and a charge never brings a key's expiry nearer.
  void note_charge(KeyId key, Duration now, Duration reset_after) {
    forget_expired(now);
    const Duration expiry = detail::saturating_add(now, reset_after);
    if (std::exchange(expiries_[key], expiry) <= now) checks_.emplace(expiry, key);
    peak_ = std::max(peak_, checks_.size());
  }

  [[nodiscard]] std::int64_t peak() const { return static_cast<std::int64_t>(peak_); }

 private:
  using Check = std::pair<Duration, KeyId>;

  void forget_expired(Duration now) {
    while (!checks_.empty() && checks_.top().first <= now) {
      const KeyId key = checks_.top().second;
      checks_.pop();
      if (expiries_[key] > now) checks_.emplace(expiries_[key], key);
    }
  }

  std::vector<Duration> expiries_;
  /// One for each live key, due no later than its expiry.
  std::priority_queue<Check, std::vector<Check>, std::greater<>> checks_;
  std::size_t peak_ = 0;
};

template <class Algorithm>
KeyedReplay replay_keyed_with(const Traffic& traffic, const Algorithm& algorithm) {
  KeyedReplay result{.verdicts = Verdicts(traffic.events.size())};
  ManualClock clock;
  // Twice the keys, because a table that is nearly full spends memory on an index.
  KeyedLimiter<std::string, Algorithm, ManualClock> limiter{
      algorithm, {.max_keys = 2 * traffic.keys.size() + 1}, clock};
  LiveKeys live{traffic.keys.size()};
  WaitTally waits{traffic};
  std::size_t most_held = 0;
  std::size_t next_reading = 0;

  for (std::size_t position = 0; position < traffic.events.size(); ++position) {
    if (position + calls_read_ahead < traffic.events.size()) {
      const KeyId coming = traffic.events[position + calls_read_ahead].key;
      live.expect(coming);
      waits.expect(coming);
      prefetch(&traffic.keys[coming]);
      prefetch(traffic.keys[traffic.events[position + calls_read_ahead / 2].key].data());
    }
    const Event& event = traffic.events[position];
    clock.set(event.time);
    const Decision decision = limiter.try_acquire(traffic.keys[event.key], event.cost);
    if (decision.reason == Reason::table_full) throw std::logic_error{"the replay's table is full"};
    result.verdicts[position] = decision.allowed;
    waits.note(event, decision);
    if (decision.allowed && event.cost > 0) {
      live.note_charge(event.key, event.time, decision.reset_after);
    }

    // A reading visits the whole table, so the larger that is, the further apart they lie.
    most_held = std::max(most_held, limiter.size());
    if (position >= next_reading || position + 1 == traffic.events.size()) {
      result.table.bytes = std::max(result.table.bytes, limiter.state_bytes());
      next_reading = position + std::max(most_held / 4, least_calls_per_reading);
    }
  }
  result.table.peak_live_keys = live.peak();
  result.waits = waits.finish();
  return result;
}

}  // namespace

KeyedReplay replay_keyed(const Traffic& traffic, const AnyAlgorithm& algorithm) {
  return algorithm.visit([&](const detail::ChosenByName auto& concrete) {
    return replay_keyed_with(traffic, concrete);
  });
}

}  // namespace sluice::pick
