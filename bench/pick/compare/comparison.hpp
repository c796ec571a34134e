#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "pick/compare/enough_buckets.hpp"
#include "pick/compare/figures.hpp"
#include "pick/compare/rule.hpp"
#include "pick/compare/speed.hpp"
#include "pick/compare/table_costs.hpp"
#include "pick/compare/waits.hpp"
#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

/// What one algorithm costs under one lock.
struct LockCosts {
  std::size_t state_bytes = 0;
  Speed speed{};
  double ns_per_call = 0;  ///< the two speeds, weighted by this traffic's verdicts
};

struct AlgorithmResult {
  std::string_view name;
  Figures figures;
  LockCosts mutex;
  std::optional<LockCosts> atomic;  ///< empty where Atomic cannot hold the rule
  TableCosts table{};
  Waits waits{};
};

/// All that was measured. The recommendation derives from this alone.
struct Comparison {
  Rule rule;
  std::int64_t events = 0;
  std::int64_t keys = 0;
  bool needs_table = false;           ///< the limit is for each of several clients
  std::int64_t oversized_events = 0;  ///< dearer than the limit, so that nothing admits them
  int speed_runs = 0;
  std::vector<AlgorithmResult> algorithms{};  ///< in the order of algorithm_names
  EnoughBuckets enough_buckets{};             ///< with CompareOptions::sizes_rings
  /// The strict ring with enough_buckets.strict_ring, where that is not what the rule has.
  std::optional<AlgorithmResult> tuned_ring{};
};

/// Each algorithm, and the search for enough buckets.
inline constexpr std::size_t comparison_steps = algorithm_names.size() + 1;

struct CompareOptions {
  /// Whether to search for enough buckets, which takes up to 20 more replays.
  bool sizes_rings = false;
  std::function<void(std::size_t steps_done)> on_step{};
};

/// Replays the traffic through every algorithm, checks its verdicts in a table and on Atomic, and
/// times it. `groups` holds all of its calls.
[[nodiscard]] Comparison compare(const Traffic& traffic, Groups groups, const Rule& rule,
                                 Duration speed_budget, const CompareOptions& options = {});

}  // namespace sluice::pick
