#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "support/stepping_limiter.hpp"

namespace sluice::testing {

using Calls = std::vector<Call>;

struct Scenario {
  /// Resets before all else. They leave a limiter fresh, but use up sequence numbers.
  std::size_t resets = 0;
  Calls before{};
  /// At most 3 threads, and 24 calls in all.
  std::vector<Calls> threads{};
  /// Made alone once the threads have ended. Their answers stand for the final state.
  Calls after{};
  /// How often a thread may lose the processor within a call. By default, without bound.
  std::optional<int> preemptions{};
};

struct Exploration {
  /// Empty if all is well; else what went wrong, with the calls and the schedule.
  std::string fault{};
  std::size_t states = 0;
  std::size_t lost_exchanges = 0;
  /// Schedules' ends at which an `allow_n` or `try_acquire` of some thread had been denied.
  std::size_t ends_with_denial = 0;
};

/// Runs the lock-free limiter through every interleaving of the threads' atomic steps, and checks:
///
/// - All answers, those of `after` too, are the locked limiter's for one serial order, in which a
///   call that ended before another began comes first.
/// - Every call ends within a bounded number of its own steps, wherever the others stand still.
/// - A denial or a peek tries no write.
Exploration explore(const AnyAlgorithm& algorithm, const Scenario& scenario);

}  // namespace sluice::testing
