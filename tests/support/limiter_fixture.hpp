#pragma once

#include <gtest/gtest.h>

#include <memory>

#include <sluice/clock/manual_clock.hpp>

#include "support/limiter_handle.hpp"
#include "support/printers.hpp"

namespace sluice::testing {

/// Runs a test on each of the limiter types that its suite is instantiated with.
class LimiterFixture : public ::testing::TestWithParam<LimiterType> {
 protected:
  static Kind kind() { return GetParam().kind; }
  ManualClock& clock() { return clock_; }

  /// The rule's kind is replaced by that of the type under test.
  std::unique_ptr<LimiterHandle> make(Rule rule) {
    rule.kind = kind();
    return make_limiter(GetParam(), rule, clock_);
  }

  std::unique_ptr<LimiterHandle> make(Cost limit, Duration window) {
    return make({.limit = limit, .window = window});
  }

  int admitted_at(Duration time, LimiterHandle& limiter, int calls) {
    clock_.set(time);
    return count_admitted(limiter, calls);
  }

 private:
  ManualClock clock_;
};

template <Kind... Kinds>
bool is_one_of(const LimiterType& type) {
  return ((type.kind == Kinds) || ...);
}

}  // namespace sluice::testing
