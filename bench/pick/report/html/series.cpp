#include "pick/report/html/series.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include <sluice/sluice.hpp>

#include "pick/compare/offered_load.hpp"
#include "pick/compare/replay.hpp"

namespace sluice::pick::html {
namespace {

/// A round length. One finer than the log's own times would leave gaps that the traffic had not.
Duration interval_for(const Traffic& traffic) {
  const Duration start = traffic.events.front().time;
  Duration resolution = std::chrono::seconds{1};
  for (const Event& event : traffic.events) {
    resolution = Duration{std::gcd(resolution.count(), (event.time - start).count())};
  }
  const Duration span = traffic.events.back().time - start;
  const Duration least = std::max(resolution, span / most_intervals + Duration{1});
  const Duration unit = unit_within(least);
  for (const int multiple : {1, 2, 3, 5, 10, 15, 20, 30, 60, 100, 200, 500}) {
    if (unit * multiple >= least) return unit * multiple;
  }
  return unit * 1000;
}

bool can_refill(const Rule& rule) {
  const double windows =
      static_cast<double>(rule.burst.value_or(0)) / static_cast<double>(rule.rate.limit());
  return rule.rate.window() * windows < Rate::max_window;
}

double percent(std::ptrdiff_t part, std::size_t whole) {
  return 100 * static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

Duration unit_within(Duration length) {
  for (const auto& unit : sluice::detail::time_units) {
    if (unit.length <= length) return unit.length;
  }
  return Duration{1};
}

Timeline timeline(const Traffic& traffic, const Verdicts& verdicts) {
  const Duration interval = interval_for(traffic);
  const auto interval_of = [&](const Event& event) {
    return static_cast<std::size_t>((event.time - traffic.events.front().time) / interval);
  };
  const std::vector<double> zeros(interval_of(traffic.events.back()) + 1);
  Timeline result{interval, zeros, zeros};
  for (std::size_t position = 0; position < traffic.events.size(); ++position) {
    const std::size_t index = interval_of(traffic.events[position]);
    ++result.offered[index];
    if (verdicts[position]) ++result.admitted[index];
  }
  return result;
}

Burst worst_burst(Groups groups, Rate rate) {
  const auto cost_of = [&](Calls calls, const Call& call) {
    const Cost cost = calls.cost_of(call);
    return cost > rate.limit() ? 0 : static_cast<double>(cost);
  };
  Burst worst{groups.front(), groups.front().front().time()};
  for (const Calls calls : groups) {
    double offered = 0;  // no limit bounds it, so a Cost could overflow
    const Call* oldest = calls.begin();
    for (const Call& call : calls) {
      for (; call.time() - oldest->time() >= rate.window(); ++oldest) {
        offered -= cost_of(calls, *oldest);
      }
      offered += cost_of(calls, call);
      if (offered > worst.offered) worst = {calls, call.time(), offered};
    }
  }
  return worst;
}

std::vector<double> true_counts(const Traffic& traffic, const Burst& burst,
                                std::string_view algorithm, const Rule& rule) {
  const Verdicts verdicts = verdicts_of(traffic, {&burst.calls, 1}, algorithm, rule);
  const Duration window = rule.rate.window();
  const auto time_of = [&](auto call) { return call->time() - burst.end; };

  Cost count = 0;
  const Call* oldest = burst.calls.begin();
  const Call* next = burst.calls.begin();
  // Moves on to that time, and gives the highest count on the way and at its end.
  const auto advance_to = [&](Duration time) {
    const auto expire = [&](Duration now) {
      for (; oldest != next && now - time_of(oldest) >= window; ++oldest) {
        if (verdicts[oldest->position]) count -= burst.calls.cost_of(*oldest);
      }
    };
    Cost highest = 0;
    for (; next != burst.calls.end() && time_of(next) <= time; ++next) {
      expire(time_of(next));
      if (verdicts[next->position]) count += burst.calls.cost_of(*next);
      highest = std::max(highest, count);
    }
    expire(time);
    return std::max(highest, count);
  };
  const auto edge = [&](int column) {
    return window * (column / columns_per_window) +
           window / columns_per_window * (column % columns_per_window);
  };

  std::vector<double> counts;
  for (int column = -windows_before_burst_end * columns_per_window;
       column < windows_after_burst_end * columns_per_window; ++column) {
    advance_to(edge(column));
    const Cost at_start = count;
    const Cost later = advance_to(edge(column + 1) - Duration{1});
    counts.push_back(static_cast<double>(std::max(at_start, later)));
  }
  return counts;
}

std::vector<Denials> denials_by_limit(const Traffic& traffic, Groups groups,
                                      std::string_view algorithm, const Rule& rule) {
  std::vector<Denials> denials;
  for (const double factor : {0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 4.0, 8.0}) {
    const Cost limit = std::clamp<Cost>(
        std::llround(factor * static_cast<double>(rule.rate.limit())), 1, Rate::max_limit);
    if (!denials.empty() && denials.back().limit == limit) continue;
    Rule tried = rule;
    tried.rate = Rate{limit, rule.rate.window()};
    // A burst that the rule can refill within ten years may be too large for a lower rate.
    if (factor < 1 && !can_refill(tried)) continue;
    const std::vector<Calls> busy = separate_quiet_keys(groups, tried).busy;
    const Verdicts verdicts = verdicts_of(traffic, busy, algorithm, tried);
    const auto keys = std::count_if(busy.begin(), busy.end(), [&](Calls calls) {
      return std::any_of(calls.begin(), calls.end(),
                         [&](const Call& call) { return !verdicts[call.position]; });
    });
    denials.push_back(
        {limit, percent(std::count(verdicts.begin(), verdicts.end(), false), verdicts.size()),
         percent(keys, groups.size())});
  }
  return denials;
}

}  // namespace sluice::pick::html
