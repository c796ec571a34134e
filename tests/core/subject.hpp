#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "support/keyed_handle.hpp"
#include "support/limiter_handle.hpp"
#include "support/printers.hpp"

namespace sluice::testing {

/// One key of a KeyedLimiter, so that a test of a RateLimiter runs on it too.
class OneKey final : public LimiterHandle {
 public:
  explicit OneKey(std::unique_ptr<KeyedHandle> keyed) : keyed_{std::move(keyed)} {}

  bool allow() override { return keyed_->allow(key); }
  bool allow_n(Cost cost) override { return keyed_->allow_n(key, cost); }
  Decision try_acquire(Cost cost) override { return keyed_->try_acquire(key, cost); }
  Decision peek(Cost cost) override { return keyed_->peek(key, cost); }
  Cost remaining() override { return keyed_->remaining(key); }
  Cost used() override { return keyed_->used(key); }
  void reset() override { keyed_->reset(key); }
  Cost try_acquire_up_to(Cost cost) override { return keyed_->try_acquire_up_to(key, cost); }
  void block_for(Duration length) override { EXPECT_TRUE(keyed_->block_for(key, length)); }
  void charge(Cost cost) override { EXPECT_TRUE(keyed_->charge(key, cost)); }
  Permit<> try_reserve(Cost cost) override { return keyed_->try_reserve(key, cost); }
  void reconfigure(const Rule& rule) override { keyed_->reconfigure(rule); }

 private:
  static constexpr Id key = 7;

  std::unique_ptr<KeyedHandle> keyed_;
};

/// A type of RateLimiter, or of KeyedLimiter.
struct Subject {
  LimiterType type;
  bool is_keyed = false;
};

inline std::ostream& operator<<(std::ostream& out, const Subject& subject) {
  return out << (subject.is_keyed ? "keyed_" : "") << subject.type;
}

inline bool is_any(const LimiterType& /*type*/) {
  return true;
}
inline bool has_lock(const LimiterType& type) {
  return type.lock != LockKind::atomic;
}

inline bool can_overdraw(const LimiterType& type) {
  const bool is_one_word =
      type.kind == Kind::fixed || type.kind == Kind::weighted || type.kind == Kind::bucket;
  return has_lock(type) || (is_one_word && !type.through_any_algorithm);
}

inline std::vector<Subject> subjects_where(
    bool (*predicate)(const LimiterType&),
    const std::vector<LimiterType>& keyed_types = every_keyed_type()) {
  std::vector<Subject> subjects;
  for (const LimiterType& type : limiter_types_where(predicate)) {
    subjects.push_back({type, false});
  }
  for (const LimiterType& type : keyed_types) {
    if (predicate(type)) subjects.push_back({type, true});
  }
  return subjects;
}

inline std::unique_ptr<LimiterHandle> make_subject(const Subject& subject, const Rule& rule,
                                                   const ManualClock& clock) {
  if (!subject.is_keyed) return make_limiter(subject.type, rule, clock);
  return std::make_unique<OneKey>(make_keyed(subject.type, rule, {}, clock));
}

/// Runs a test on each of the subjects that its suite is instantiated with.
class SubjectFixture : public ::testing::TestWithParam<Subject> {
 protected:
  static Kind kind() { return GetParam().type.kind; }
  ManualClock& clock() { return clock_; }

  /// A rule of the kind under test.
  static Rule per(Cost limit, Duration window) {
    return {.kind = kind(), .limit = limit, .window = window};
  }

  std::unique_ptr<LimiterHandle> make(Cost limit, Duration window) {
    return make_subject(GetParam(), per(limit, window), clock_);
  }

 private:
  ManualClock clock_;
};

}  // namespace sluice::testing
