#include "pick/compare/table_costs.hpp"

#include <algorithm>
#include <concepts>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <sluice/sluice.hpp>

#include "pick/compare/all_or_none.hpp"
#include "pick/compare/replay_clock.hpp"
#include "pick/compare/visit_named.hpp"

namespace sluice::pick {
namespace {

constexpr std::size_t least_calls_per_reading = 64;

/// Of the positions from `first` up to `last` in Traffic::events, the calls of one key in so many.
/// That is a power of two, so that the smaller table is as full as the whole one would be.
struct Stretch {
  std::size_t first;
  std::size_t last;
  KeyId key_stride = 1;

  [[nodiscard]] bool has_key(KeyId key) const { return key % key_stride == 0; }
};

Stretch stretch_around(std::span<const Duration> times, Duration time, std::size_t calls) {
  const auto after = std::ranges::upper_bound(times, time);
  const std::size_t middle = std::max(static_cast<std::size_t>(after - times.begin()), calls / 2);
  const std::size_t last = std::min(middle + (calls + 1) / 2, times.size());
  return {last - std::min(last, calls), last};
}

template <class Algorithm>
std::size_t table_bytes(const Traffic& traffic, const LiveSpans& live_spans,
                        const Verdicts& verdicts, const std::vector<AnyAlgorithm>& algorithms,
                        Stretch stretch) {
  Duration now{};
  // Twice the keys, because a table that is nearly full spends memory on an index.
  AllOrNone<KeyedLimiter<std::string, Algorithm, ReplayClock>> table{
      std::type_identity<Algorithm>{}, algorithms,
      KeyedLimiterOptions<Algorithm>{.max_keys = 2 * traffic.keys.size() + 1}, ReplayClock{now}};
  const auto run = [&](std::size_t position) {
    const Event& event = traffic.events[position];
    now = event.time;
    if (table.try_acquire(traffic.keys[event.key], event.cost).allowed != verdicts[position]) {
      throw std::logic_error{std::string{algorithms.front().name()} +
                             " decided differently with and without a table"};
    }
  };

  // These go in by time and not by key, since a table takes a step back for a corrected clock.
  std::vector<bool> precedes_stretch(stretch.first);
  const Duration start = stretch.first == 0 ? Duration::min() : traffic.events[stretch.first].time;
  for (const std::span<const Call> calls :
       calls_of_live_keys(live_spans, start, stretch.key_stride)) {
    for (const Call& call : calls) {
      if (call.position >= stretch.first) break;
      precedes_stretch[call.position] = verdicts[call.position];
    }
  }
  for (std::size_t position = 0; position < stretch.first; ++position) {
    if (precedes_stretch[position]) run(position);
  }

  std::size_t bytes = 0;
  std::size_t most_held = 0;
  std::size_t next_reading = 0;
  for (std::size_t position = stretch.first; position < stretch.last; ++position) {
    if (stretch.has_key(traffic.events[position].key)) run(position);
    // A reading visits the whole table, so the larger that is, the further apart they lie.
    most_held = std::max(most_held, table.size());
    if (position >= next_reading || position + 1 == stretch.last) {
      bytes = std::max(bytes, table.state_bytes());
      next_reading = position + std::max(most_held / 4, least_calls_per_reading);
    }
  }
  return bytes * stretch.key_stride;
}

template <class Algorithm>
std::size_t most_key_bytes(Groups groups, const Verdicts& verdicts, const Algorithm& algorithm) {
  std::size_t heap_bytes = 0;
  for (const Calls calls : groups) {
    typename Algorithm::State state;
    for (const Call& call : calls) {
      if (!verdicts[call.position] || calls.cost_of(call) == 0) continue;
      algorithm.charge(state, call.time(), calls.cost_of(call));
      heap_bytes = std::max(heap_bytes, Algorithm::heap_bytes(state));
    }
  }
  return sizeof(typename Algorithm::State) + heap_bytes;
}

}  // namespace

TableCosts table_costs(const Traffic& traffic, const LiveSpans& live_spans,
                       const Verdicts& verdicts, std::string_view algorithm, const Rule& rule,
                       TableSample sample) {
  const std::span<const Duration> times = traffic.events.times();
  const LivePeak peak =
      times.empty() ? LivePeak{} : live_peak(live_spans, times.front(), times.back());
  Stretch stretch = stretch_around(times, peak.time, sample.calls);
  while (peak.keys > sample.live_keys * stretch.key_stride)
    stretch.key_stride *= 2;
  const std::vector<AnyAlgorithm> algorithms = make_algorithms(algorithm, rule);
  return {peak.keys,
          visit_named(algorithms.front(), [&]<class Algorithm>(const Algorithm& /*first*/) {
            return table_bytes<Algorithm>(traffic, live_spans, verdicts, algorithms, stretch);
          })};
}

std::optional<std::size_t> key_bytes_in_a_table(Groups groups, const Verdicts& verdicts,
                                                std::string_view algorithm, const Rule& rule) {
  std::optional<std::size_t> bytes;
  for (const AnyAlgorithm& limit : make_algorithms(algorithm, rule)) {
    limit.visit([&]<class Algorithm>([[maybe_unused]] const Algorithm& concrete) {
      if constexpr (std::same_as<Algorithm, SlidingWindow> || std::same_as<Algorithm, RingWindow>) {
        bytes = bytes.value_or(0) + most_key_bytes(groups, verdicts, concrete);
      }
    });
  }
  return bytes;
}

}  // namespace sluice::pick
