#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <sluice/clock/manual_clock.hpp>

#include "support/keyed_handle.hpp"
#include "support/limiter_handle.hpp"

namespace sluice::testing {

/// The reference for a `KeyedLimiter`: a plain array with a `RateLimiter` for each key, which other
/// tests hold to `Model`. It shares none of the table's code, and counts the places afresh for each
/// question. Keys are 0 up to `key_count`.
class TableModel {
 public:
  /// Where a call is decided.
  struct Seat {
    /// The key's limiter, the overflow limit, or null.
    LimiterHandle* limiter;
    /// 0 if the key has a place, else the time until there is one.
    Duration wait;
  };

  TableModel(const Rule& rule, const TableOptions& options, std::size_t key_count,
             const ManualClock& clock);

  [[nodiscard]] const Rule& default_rule() const { return default_rule_; }
  [[nodiscard]] const OwnRule& own_rule(Id key) const { return keys_[key].own_rule; }
  [[nodiscard]] LimiterHandle& limiter(Id key) const { return *keys_[key].limiter; }
  [[nodiscard]] bool is_live(Id key) const;

  /// For a call that is about to charge or block a key. With a place, the key moves to `rule`.
  Seat take_seat(Id key, const OwnRule& rule);

  /// After each change to a key's limiter.
  void note_change(Id key);

  void reset(Id key);
  void reconfigure(const Rule& rule);

 private:
  struct Key {
    std::unique_ptr<LimiterHandle> limiter;
    OwnRule own_rule;
    Duration holds_place_until = Duration::min();
  };

  [[nodiscard]] Duration now() const { return clock_.now().time_since_epoch(); }
  [[nodiscard]] Duration wait_for_place(Id key) const;

  Rule default_rule_;
  TableOptions options_;
  ManualClock clock_;
  std::vector<Key> keys_;
  std::unique_ptr<LimiterHandle> overflow_;
};

}  // namespace sluice::testing
