#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <string>

#include <sluice/clock/manual_clock.hpp>

#include "support/keyed_handle.hpp"
#include "support/printers.hpp"

namespace sluice::testing {

/// Runs a test on each of the KeyedLimiter types that its suite is instantiated with.
class KeyedFixture : public ::testing::TestWithParam<LimiterType> {
 public:
  static std::string name(const ::testing::TestParamInfo<LimiterType>& test) {
    return name_of(test.param);
  }

 protected:
  static Kind kind() { return GetParam().kind; }
  ManualClock& clock() { return clock_; }
  Duration now() { return clock_.now().time_since_epoch(); }

  /// A rule of the kind under test.
  static Rule per(Cost limit, Duration window) {
    return {.kind = kind(), .limit = limit, .window = window};
  }

  std::unique_ptr<KeyedHandle> make(const Rule& rule, const TableOptions& options = {}) {
    return make_keyed(GetParam(), rule, options, clock_);
  }

  /// Succeeds if the call is denied now and 1 ns before its retry_after, and admitted then.
  ::testing::AssertionResult retry_comes_true(KeyedHandle& limiter, Id key, Cost cost,
                                              const OwnRule& rule = {}) {
    const Decision denial = limiter.try_acquire(key, cost, rule);
    const auto failure = [&](const char* what) {
      return ::testing::AssertionFailure() << what << ::testing::PrintToString(denial);
    };
    if (!denial.can_retry()) return failure("there is nothing to wait for: ");
    clock_.advance(denial.retry_after - Duration{1});
    if (limiter.allow_n(key, cost, rule)) return failure("admitted 1 ns early: ");
    clock_.advance(Duration{1});
    if (!limiter.allow_n(key, cost, rule)) return failure("still denied: ");
    return ::testing::AssertionSuccess();
  }

 private:
  ManualClock clock_;
};

}  // namespace sluice::testing
