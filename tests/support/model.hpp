#pragma once

#include <optional>
#include <vector>

#include <sluice/types/decision.hpp>

#include "support/rule.hpp"

namespace sluice::testing {

/// The reference that the limiters are compared with. It shares no arithmetic with them: it keeps
/// every admission, counts them afresh for each question, and finds each wait by bisection.
class Model {
 public:
  explicit Model(const Rule& rule) : rule_(rule) {}

  Decision try_acquire(Duration now, Cost cost);
  [[nodiscard]] Decision peek(Duration now, Cost cost) const;
  [[nodiscard]] Cost used(Duration now) const;
  [[nodiscard]] Cost remaining(Duration now) const;
  void reset();

  Cost try_acquire_up_to(Duration now, Cost cost);
  void charge(Duration now, Cost cost);
  void block_for(Duration now, Duration length);

  /// Names the newest admission, for `settle`.
  [[nodiscard]] int newest() const { return admitted_; }

  /// A lower cost is written into the admission, as if that had been asked for at first. The rest
  /// of a higher one is charged now.
  void settle(Duration now, int admission, Cost reserved, Cost actual);

  /// Changes the limit and the burst. The window and the buckets stay.
  void change_limit(Duration now, Cost limit, Cost burst);

 private:
  struct Admission {
    Int128 time;
    Int128 window_start;  // Only the fixed and the weighted window read it.
    Cost cost;
    int number;
    Int128 refilled;  // By its time. Only the bucket reads it.
  };

  [[nodiscard]] Decision verdict(Duration now, Cost cost) const;
  [[nodiscard]] Decision with_state(Decision decision, Duration now) const;
  [[nodiscard]] bool fits(Int128 reading, Cost cost) const;
  [[nodiscard]] Duration shortest_wait(Int128 reading, Cost cost) const;

  [[nodiscard]] Int128 judged_time(Int128 reading) const;
  [[nodiscard]] Int128 window_start(Int128 time) const;
  [[nodiscard]] Int128 counted(Int128 reading) const;
  [[nodiscard]] Int128 admitted_since(Int128 time) const;
  [[nodiscard]] Int128 admitted_in_window(Int128 start) const;
  [[nodiscard]] Int128 counted_by_ring(Int128 time, int older_buckets) const;
  [[nodiscard]] Int128 counted_by_weight(Int128 time) const;
  [[nodiscard]] Int128 missing_tokens(Int128 time) const;
  [[nodiscard]] Int128 refilled_by(Int128 time) const;
  [[nodiscard]] Duration block_left(Duration now) const;
  [[nodiscard]] Int128 window() const { return rule_.window.count(); }

  Rule rule_;
  std::vector<Admission> admissions_;
  int admitted_ = 0;
  std::optional<Int128> blocked_until_;
  Int128 refill_offset_ = 0;
};

}  // namespace sluice::testing
