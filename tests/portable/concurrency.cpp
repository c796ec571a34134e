#include <chrono>
#include <cstddef>
#include <utility>
#include <vector>

#include <sluice/sluice.hpp>

#include "portable/check.hpp"

namespace sluice::portable {
namespace {

/// Fills every slot for 10 ms, again and again. Returns how many there were in the last round.
std::size_t slots_after_rounds(ConcurrencyLimiter& work, ManualClock& clock, bool is_overloaded) {
  std::vector<Slot> slots;
  for (int round = 0; round < 300; ++round) {
    slots.clear();
    while (Slot slot = work.try_enter()) {
      if (is_overloaded) slot.mark_overloaded();
      slots.push_back(std::move(slot));
    }
    clock.advance(std::chrono::milliseconds{10});
  }
  return slots.size();
}

}  // namespace

void check_concurrency() {
  tally.subject = "ConcurrencyLimiter";
  ManualClock clock;
  ConcurrencyLimiter fixed{3};
  CHECK(slots_after_rounds(fixed, clock, false) == 3);

  ConcurrencyLimiter adaptive{Adaptive{.min = 2, .max = 40}, clock};
  CHECK(slots_after_rounds(adaptive, clock, false) == 40);
  CHECK(slots_after_rounds(adaptive, clock, true) == 2);
}

}  // namespace sluice::portable
