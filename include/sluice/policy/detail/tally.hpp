#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <sluice/base/backoff.hpp>
#include <sluice/base/thread_group.hpp>

namespace sluice::detail {

/// Counts the outcomes of one limit, or of a whole policy. Relaxed throughout: a count orders
/// nothing.
class Tally {
 public:
  enum Outcome : std::uint8_t {
    admitted,
    denied,
    shadow_denied,
    table_full,
    store_unavailable,
    denied_by_another,
    exempt,
    block_started,  ///< Beside its request's own outcome.
    outcome_count
  };

  void add(std::size_t group, Outcome outcome) noexcept {
    groups_[group].counts[outcome].fetch_add(1, std::memory_order_relaxed);
  }

  [[nodiscard]] std::array<std::uint64_t, outcome_count> totals() const noexcept {
    std::array<std::uint64_t, outcome_count> totals{};
    for (const Group& group : groups_) {
      for (std::size_t outcome = 0; outcome < outcome_count; ++outcome) {
        totals[outcome] += group.counts[outcome].load(std::memory_order_relaxed);
      }
    }
    return totals;
  }

 private:
  struct alignas(cache_line) Group {
    std::array<std::atomic<std::uint64_t>, outcome_count> counts{};
  };

  std::array<Group, thread_group_count> groups_;
};

}  // namespace sluice::detail
