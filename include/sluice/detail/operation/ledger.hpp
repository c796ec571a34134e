#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <sluice/algorithm/refund.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/base/wide.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// One open permit.
struct PermitMark {
  Wide least_depth;
  std::uint64_t number;
  Cost cost;
  Cost charged_after;

  bool operator<(std::uint64_t other_number) const noexcept { return number < other_number; }
};

/// The open permits of one limit, oldest first. Each keeps what happened from its own charge to the
/// next permit's, so an ordinary call updates only the last. A permit that is not here, because of
/// a reset or because its key expired, has nothing to give back.
///
/// A bucket's *depth* is the drops that it lacks. Refill that would have overflowed a fuller bucket
/// is lost, so a refund is bounded by the least depth since its charge.
template <class Mark>  // so that only a program with permits compiles most of it
class BasicLedger {
 public:
  [[nodiscard]] constexpr bool empty() const noexcept { return marks_.empty(); }
  [[nodiscard]] std::size_t heap_bytes() const noexcept { return marks_.capacity() * sizeof(Mark); }

  /// After this, one `open` cannot fail.
  void reserve_one() {
    if (marks_.size() == marks_.capacity()) marks_.reserve(2 * marks_.size() + 1);
  }

  /// Notes the depth just before a change. Between changes it only falls.
  void observe(Wide depth) noexcept {
    if (!empty()) marks_.back().least_depth = std::min(marks_.back().least_depth, depth);
  }

  void add_charge(Cost cost) noexcept {
    if (!empty()) marks_.back().charged_after = sum(marks_.back().charged_after, cost);
  }

  /// Numbers rise.
  void open(std::uint64_t number, Cost cost) { marks_.push_back({bottomless, number, cost, 0}); }

  /// Ends a permit. If it keeps less than it took, `give_back(refund)` says whether that happened.
  template <class GiveBack>
  void close(std::uint64_t number, Cost kept, Duration window, GiveBack give_back) {
    const auto mark = std::lower_bound(marks_.begin(), marks_.end(), number);
    if (mark == marks_.end() || mark->number != number) return;
    if (kept < mark->cost && give_back(unwind(mark, mark->cost - kept, window))) mark->cost = kept;
    if (mark != marks_.begin()) {
      Mark& before = *(mark - 1);
      before.least_depth = std::min(before.least_depth, mark->least_depth);
      before.charged_after = sum(before.charged_after, mark->cost + mark->charged_after);
    }
    marks_.erase(mark);
  }

  /// Follows a change of rule, which has left only the newest `intact` of the usage as it was.
  void adopt(Duration old_window, Duration window, Cost intact) noexcept {
    Cost newer = 0;
    for (auto mark = marks_.end(); mark != marks_.begin();) {
      --mark;
      newer = sum(newer, mark->cost + mark->charged_after);
      if (newer > intact) {
        marks_.erase(marks_.begin(), mark + 1);
        return;
      }
      if (mark->least_depth == bottomless) continue;
      mark->least_depth =
          rescale(mark->least_depth, as_unsigned(old_window), as_unsigned(window), 0);
    }
  }

 private:
  using Marks = std::vector<Mark>;

  /// It saturates above any usage, so a charge that far back counts as expired.
  static constexpr Cost sum(Cost a, Cost b) noexcept {
    return std::min(a + std::min(b, 3 * max_usage), 3 * max_usage);
  }

  /// Rewrites the depths since `mark` as if it had taken `cost` less.
  Refund unwind(typename Marks::iterator mark, Cost cost, Duration window) noexcept {
    Refund refund{cost, 0, multiply(as_unsigned(cost), as_unsigned(window))};
    for (const auto own = mark; mark != marks_.end(); ++mark) {
      refund.newer = sum(refund.newer, mark->charged_after + (mark == own ? 0 : mark->cost));
      if (mark->least_depth == bottomless) continue;
      refund.drops = std::min(refund.drops, mark->least_depth);
      mark->least_depth = mark->least_depth - refund.drops;
    }
    return refund;
  }

  Marks marks_;
};

using Ledger = BasicLedger<PermitMark>;

}  // namespace sluice::detail
