#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <sluice/algorithm/ring_window.hpp>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

// A full ring gives the same verdicts, but every call then searches for entries to drop.
TEST(BusyRing, HasOneEntryMoreThanEverCounts) {
  for (const bool strict : {false, true}) {
    for (const std::int64_t buckets : {1, 7, 20}) {
      const RingWindow ring{Rate{10'000, 1s}, {.buckets = buckets, .strict = strict}};
      detail::History history;
      std::size_t most_counting = 0;
      for (Duration now{}; now < 3s; now += 3ms) {
        ASSERT_TRUE(ring.try_charge(history, now, 1));
        ring.tidy(history, now);
        most_counting = std::max(most_counting, history.size());
      }
      EXPECT_EQ(ring.max_entries(), most_counting + 1) << buckets << " buckets, strict: " << strict;
    }
  }
}

}  // namespace
}  // namespace sluice::testing
