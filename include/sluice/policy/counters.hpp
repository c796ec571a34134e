#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/types/units.hpp>

namespace sluice {

/// What one limit has decided. Each request counts under at most one outcome: under none if this
/// limit had room, and another denied it.
struct LimitCounters {
  std::string name{};
  /// The requests that it applied to.
  std::uint64_t matched = 0;
  std::uint64_t admitted = 0;
  std::uint64_t denied = 0;
  /// Those that a shadow limit would have denied.
  std::uint64_t shadow_denied = 0;
  /// These two count whatever the verdict was.
  std::uint64_t table_full = 0;
  std::uint64_t store_unavailable = 0;
  /// The keys held. There is no figure for a limit in Redis, or for one with `deny`.
  std::optional<std::size_t> keys{};
  /// Of a limit with `in_flight`, its present size.
  std::optional<Cost> in_flight_limit{};
  /// The blocks that `block_for` or `Policy::block` has started.
  std::uint64_t blocks = 0;

  friend bool operator==(const LimitCounters&, const LimitCounters&) = default;
};

/// How long a store's round trips have taken, those that failed too.
struct RoundTripTimes {
  static constexpr std::array<Duration, 8> bounds{
      Duration{250'000},    Duration{1'000'000},   Duration{2'500'000},   Duration{10'000'000},
      Duration{25'000'000}, Duration{100'000'000}, Duration{250'000'000}, Duration{1'000'000'000}};

  /// Of those above the bound before, and up to this one. The last is of those above all.
  std::array<std::uint64_t, bounds.size() + 1> counts{};
  Duration total{};

  friend bool operator==(const RoundTripTimes&, const RoundTripTimes&) = default;
};

/// What a policy has decided in this process. Each request is exempt, admitted or denied.
struct PolicyCounters {
  std::uint64_t exempt = 0;
  std::uint64_t admitted = 0;
  std::uint64_t denied = 0;
  std::vector<LimitCounters> limits{};
  /// Those that worked, and those that threw.
  std::uint64_t reloads = 0;
  std::uint64_t failed_reloads = 0;
  /// When the policy that is in force was loaded.
  std::chrono::sys_seconds loaded_at{};
  /// Only of Redis.
  std::optional<RoundTripTimes> round_trips{};

  friend bool operator==(const PolicyCounters&, const PolicyCounters&) = default;
};

namespace detail {

class PrometheusText {
 public:
  void start_metric(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text.append("# HELP ").append(name).append(" ").append(help).append("\n");
    text.append("# TYPE ").append(name).append(" ").append(type).append("\n");
  }

  /// A label that is empty is left out.
  void add(std::string_view limit, std::string_view outcome, std::uint64_t value) {
    text.append(name_).append("{");
    add_label("limit", limit);
    add_label("outcome", outcome);
    text.append("} ").append(std::to_string(value)).append("\n");
  }

  /// A sample that has neither of those labels. `suffix` follows the metric's name.
  void add_plain(std::string_view suffix, std::string_view value) {
    text.append(name_).append(suffix).append(" ").append(value).append("\n");
  }

  void add_histogram(const RoundTripTimes& times) {
    std::uint64_t so_far = 0;
    for (std::size_t index = 0; index < times.counts.size(); ++index) {
      so_far += times.counts[index];
      const std::string bound = index < RoundTripTimes::bounds.size()
                                    ? in_seconds(RoundTripTimes::bounds[index])
                                    : "+Inf";
      add_plain("_bucket{le=\"" + bound + "\"}", std::to_string(so_far));
    }
    add_plain("_sum", in_seconds(times.total));
    add_plain("_count", std::to_string(so_far));
  }

  std::string text;

 private:
  /// `std::to_string` would write the locale's decimal comma.
  static std::string in_seconds(Duration length) {
    constexpr Duration::rep billion = 1'000'000'000;
    std::string fraction = std::to_string(billion + length.count() % billion).substr(1);
    fraction.erase(fraction.find_last_not_of('0') + 1);
    return std::to_string(length.count() / billion) + (fraction.empty() ? "" : ".") + fraction;
  }

  void add_label(std::string_view name, std::string_view value) {
    if (value.empty()) return;
    text.append(text.ends_with('{') ? "" : ",").append(name).append("=\"");
    for (const char letter : value) {
      if (letter == '"' || letter == '\\' || letter == '\n') text.push_back('\\');
      text.push_back(letter == '\n' ? 'n' : letter);
    }
    text.push_back('"');
  }

  std::string_view name_;
};

}  // namespace detail

/// The counters in Prometheus's text format, version 0.0.4. No key is ever a label.
[[nodiscard]] inline std::string to_prometheus(const PolicyCounters& counters) {
  detail::PrometheusText page;
  page.start_metric("sluice_requests_total", "counter", "Requests, by the policy's verdict.");
  page.add({}, "exempt", counters.exempt);
  page.add({}, "admitted", counters.admitted);
  page.add({}, "denied", counters.denied);

  page.start_metric("sluice_matched_total", "counter", "Requests that a limit applied to.");
  for (const LimitCounters& limit : counters.limits) {
    page.add(limit.name, {}, limit.matched);
  }
  page.start_metric("sluice_decisions_total", "counter", "Requests that a limit decided.");
  for (const LimitCounters& limit : counters.limits) {
    page.add(limit.name, "admitted", limit.admitted);
    page.add(limit.name, "denied", limit.denied);
    page.add(limit.name, "shadow_denied", limit.shadow_denied);
    page.add(limit.name, "table_full", limit.table_full);
    page.add(limit.name, "store_unavailable", limit.store_unavailable);
  }
  page.start_metric("sluice_keys", "gauge", "Keys that a limit holds.");
  for (const LimitCounters& limit : counters.limits) {
    if (limit.keys) page.add(limit.name, {}, *limit.keys);
  }
  page.start_metric("sluice_in_flight_limit", "gauge", "Requests that a limit lets run at once.");
  for (const LimitCounters& limit : counters.limits) {
    if (limit.in_flight_limit)
      page.add(limit.name, {}, static_cast<std::uint64_t>(*limit.in_flight_limit));
  }
  page.start_metric("sluice_blocks_total", "counter", "Blocks that a limit started.");
  for (const LimitCounters& limit : counters.limits) {
    page.add(limit.name, {}, limit.blocks);
  }
  page.start_metric("sluice_reloads_total", "counter", "Reloads of the policy.");
  page.add({}, "worked", counters.reloads);
  page.add({}, "failed", counters.failed_reloads);
  page.start_metric("sluice_policy_loaded_timestamp_seconds", "gauge",
                    "When the policy in force was loaded.");
  page.add_plain({}, std::to_string(counters.loaded_at.time_since_epoch().count()));
  if (counters.round_trips) {
    page.start_metric("sluice_store_round_trip_seconds", "histogram", "Round trips to the store.");
    page.add_histogram(*counters.round_trips);
  }
  return page.text;
}

}  // namespace sluice
