#include "pick/compare/replay.hpp"

#include <algorithm>

#include <sluice/sluice.hpp>

#include "pick/compare/all_or_none.hpp"
#include "pick/compare/replay_clock.hpp"
#include "pick/compare/visit_named.hpp"

namespace sluice::pick {
namespace {

/// In a large unit the compiler stops inlining, and these loops take most of the picker's time.
template <class Use, class Limiter>
[[gnu::flatten]] void use_inlined(Use& use, Limiter& limiter, Duration& now) {
  use(limiter, now);
}

/// Calls `use(limiter, now)`, which sets the time. The state is the same as on Mutex, and one
/// thread needs no lock.
template <class Use>
void with_limiter(std::string_view name, const Rule& rule, Use use) {
  const std::vector<AnyAlgorithm> algorithms = make_algorithms(name, rule);
  visit_named(algorithms.front(), [&]<class Algorithm>(const Algorithm& /*first*/) {
    Duration now{};
    AllOrNone<RateLimiter<Algorithm, ReplayClock, NoLock>> limiter{std::type_identity<Algorithm>{},
                                                                   algorithms, ReplayClock{now}};
    use_inlined(use, limiter, now);
  });
}

}  // namespace

Replay replay(const Traffic& traffic, Groups groups, std::string_view algorithm, const Rule& rule,
              LiveSpans& live_spans) {
  Replay result{.verdicts = Verdicts(traffic.events.size(), true)};
  WaitTally waits{traffic};
  live_spans.reset(groups);
  std::size_t ordinal = 0;
  with_limiter(algorithm, rule, [&](auto& limiter, Duration& now) {
    for (const Calls calls : groups) {
      limiter.reset();
      LiveSpan span{Duration::min(), Duration::min()};
      std::size_t span_ordinal = 0;
      const auto end_span = [&] {
        if (span.end > span.start) live_spans.add(span_ordinal, span.end - span.start);
      };
      for (const Call& call : calls) {
        now = call.time();
        const Decision decision = limiter.try_acquire(calls.cost_of(call));
        if (!decision) {
          result.verdicts[call.position] = false;
          waits.note_denial(calls, call, decision);
        } else if (calls.cost_of(call) > 0) {
          if (span.end <= call.time()) {
            end_span();
            span.start = call.time();
            span_ordinal = ordinal;
          }
          span.end = detail::saturating_add(call.time(), decision.reset_after);
        }
        result.state_bytes = std::max(result.state_bytes, limiter.state_bytes());
        ++ordinal;
      }
      end_span();
    }
  });
  result.waits = waits.finish();
  return result;
}

Verdicts verdicts_of(const Traffic& traffic, Groups groups, std::string_view algorithm,
                     const Rule& rule) {
  Verdicts verdicts(traffic.events.size(), true);
  with_limiter(algorithm, rule, [&](auto& limiter, Duration& now) {
    for (const Calls calls : groups) {
      limiter.reset();
      for (const Call& call : calls) {
        now = call.time();
        if (!limiter.allow_n(calls.cost_of(call))) verdicts[call.position] = false;
      }
    }
  });
  return verdicts;
}

std::optional<Replay> replay_on_atomic(const Traffic& traffic, Groups groups,
                                       std::string_view algorithm, const Rule& rule) {
  if (!rule.further_rates.empty()) return std::nullopt;
  const auto replay_with =
      [&]<class Algorithm>(const Algorithm& concrete) -> std::optional<Replay> {
    if (concrete.capacity() > Atomic::max_limit<Algorithm>) return std::nullopt;
    Replay result{.verdicts = Verdicts(traffic.events.size(), true)};
    // A lock-free log allocates by its limit, up to 32 MiB, so the keys take turns on one limiter.
    // Each call brings its time, since a clock that went back for every key would be taken for one
    // that was corrected.
    RateLimiter<Algorithm, ManualClock, Atomic> limiter{concrete};
    for (const Calls calls : groups) {
      limiter.reset();
      for (const Call& call : calls) {
        if (!limiter.allow_n_at(calls.cost_of(call), ManualClock::time_point{call.time()})) {
          result.verdicts[call.position] = false;
        }
      }
      result.state_bytes = std::max(result.state_bytes, limiter.state_bytes());
    }
    return result;
  };
  return visit_named(make_algorithms(algorithm, rule).front(), replay_with);
}

}  // namespace sluice::pick
