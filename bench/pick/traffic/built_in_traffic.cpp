#include "pick/traffic/built_in_traffic.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <random>
#include <utility>

namespace sluice::pick {
namespace {

// Twenty of the longest window still fit in a Duration.
constexpr int windows = 20;

// A larger limit is filled with dearer calls, so the traffic stays small.
constexpr Cost most_calls_a_window = 1000;

/// Arrival times, in windows from the start.
using Arrivals = std::vector<double>;

/// The standard fixes the engine's output but not the distributions', so they are spelled out.
class Random {
 public:
  double uniform() { return std::ldexp(static_cast<double>(engine_() >> 11U), -53); }
  double exponential(double mean) { return -mean * std::log1p(-uniform()); }

 private:
  std::mt19937_64 engine_{1};  // a fixed seed, so that every run is the same
};

void add_evenly(Arrivals& arrivals, double start, double length, Cost calls) {
  for (Cost call = 0; call < calls; ++call) {
    arrivals.push_back(start + length * static_cast<double>(call) / static_cast<double>(calls));
  }
}

/// Evenly spaced, at 90% of the limit.
Arrivals steady(Cost quota) {
  Arrivals arrivals;
  add_evenly(arrivals, 0, windows, quota * windows * 9 / 10);
  return arrivals;
}

/// Independent arrivals whose mean rate is the limit.
Arrivals poisson(Cost quota) {
  Random random;
  Arrivals arrivals;
  double time = 0;
  while (time < windows) {
    arrivals.push_back(time);
    time += random.exponential(1 / static_cast<double>(quota));
  }
  return arrivals;
}

/// Bursts of half to one and a half times the limit, a tenth of a window long, at random gaps.
Arrivals bursty(Cost quota) {
  constexpr double length = 0.1;
  Random random;
  Arrivals arrivals;
  double start = 0;
  while (start + length < windows) {
    const double calls = std::ceil(static_cast<double>(quota) * (0.5 + random.uniform()));
    add_evenly(arrivals, start, length, static_cast<Cost>(calls));
    start += length + random.exponential(1);
  }
  return arrivals;
}

/// One call opens a window; the rest of the limit comes just before its end, and all again after.
Arrivals edge(Cost quota) {
  constexpr double length = 0.02;
  Arrivals arrivals;
  for (int start = 0; start < windows; start += 4) {
    arrivals.push_back(start);
    add_evenly(arrivals, start + 1 - length, length, quota - 1);
    add_evenly(arrivals, start + 1, length, quota);
  }
  return arrivals;
}

struct Pattern {
  std::string_view name;
  Arrivals (*arrivals)(Cost quota);
};

constexpr std::array<Pattern, 4> patterns{
    {{"steady", steady}, {"poisson", poisson}, {"bursty", bursty}, {"edge", edge}}};

}  // namespace

std::vector<std::string> pattern_names() {
  std::vector<std::string> names;
  names.reserve(patterns.size());
  for (const Pattern& pattern : patterns)
    names.emplace_back(pattern.name);
  return names;
}

Traffic built_in_traffic(Rate rate, std::string_view only_pattern) {
  const Cost cost = (rate.limit() + most_calls_a_window - 1) / most_calls_a_window;
  const auto window = static_cast<double>(rate.window().count());
  TrafficBuilder builder;
  std::vector<std::string_view> names;
  for (const Pattern& pattern : patterns) {
    if (!only_pattern.empty() && pattern.name != only_pattern) continue;
    names.push_back(pattern.name);
    for (const double arrival : pattern.arrivals(rate.limit() / cost)) {
      builder.add(Duration{std::llround(arrival * window)}, pattern.name, cost);
    }
  }
  Traffic traffic = std::move(builder).finish(
      "built-in traffic", fmt::format("one key for each pattern ({}); {} windows; cost: {} a call",
                                      fmt::join(names, ", "), windows, cost));
  traffic.keys_are_clients = false;
  return traffic;
}

}  // namespace sluice::pick
