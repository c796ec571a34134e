#pragma once

#include <ostream>
#include <string_view>
#include <vector>

#include <sluice/types/decision.hpp>

namespace sluice::testing {

/// Holds any product of a clock reading and a limit.
__extension__ using Int128 = __int128;

enum class Kind { fixed, log, ring, strict_ring, weighted, bucket, window };

inline std::vector<Kind> every_kind() {
  return {Kind::fixed,    Kind::log,    Kind::ring,  Kind::strict_ring,
          Kind::weighted, Kind::bucket, Kind::window};
}

/// The name that AnyAlgorithm knows it by.
inline std::string_view name_of(Kind kind) {
  switch (kind) {
    case Kind::fixed: return "fixed_window";
    case Kind::log: return "sliding_log";
    case Kind::ring: return "ring_window";
    case Kind::strict_ring: return "ring_window_strict";
    case Kind::weighted: return "weighted_window";
    case Kind::window: return "sliding_window";
    case Kind::bucket: break;
  }
  return "token_bucket";
}

/// An algorithm and its options as plain data, from which a limiter and its model are both built.
/// Each kind ignores the options that it does not have.
struct Rule {
  Kind kind = Kind::fixed;
  Cost limit = 1;
  Duration window{};
  int buckets = 10;
  Cost burst = limit;
  bool aligned = false;
  Duration offset{};
};

inline Cost capacity_of(const Rule& rule) {
  return rule.kind == Kind::bucket ? rule.burst : rule.limit;
}

inline std::ostream& operator<<(std::ostream& out, const Rule& rule) {
  return out << name_of(rule.kind) << ' ' << rule.limit << " per " << rule.window.count()
             << " ns, buckets " << rule.buckets << ", burst " << rule.burst << ", aligned "
             << rule.aligned << ", offset " << rule.offset.count() << " ns";
}

}  // namespace sluice::testing
