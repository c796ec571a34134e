#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include <sluice/clock/manual_clock.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/types/decision.hpp>

#include "support/rule.hpp"

namespace sluice::testing {

/// A real RateLimiter of any type, so that a test's body is compiled once for all of them.
class LimiterHandle {
 public:
  LimiterHandle() = default;
  LimiterHandle(const LimiterHandle&) = delete;
  LimiterHandle(LimiterHandle&&) = delete;
  LimiterHandle& operator=(const LimiterHandle&) = delete;
  LimiterHandle& operator=(LimiterHandle&&) = delete;
  virtual ~LimiterHandle() = default;

  virtual bool allow() = 0;
  virtual bool allow_n(Cost cost) = 0;
  virtual Decision try_acquire(Cost cost) = 0;
  virtual Decision peek(Cost cost) = 0;
  virtual Cost remaining() = 0;
  virtual Cost used() = 0;
  virtual void reset() = 0;
  virtual Cost try_acquire_up_to(Cost cost) = 0;
  virtual void block_for(Duration length) = 0;

  // These throw std::logic_error where the call would not compile on Atomic.
  virtual void charge(Cost cost) = 0;
  virtual Permit<> try_reserve(Cost cost) = 0;
  virtual void reconfigure(const Rule& rule) = 0;
};

enum class LockKind { none, mutex, spin, users, atomic };

/// One instantiation of RateLimiter.
struct LimiterType {
  Kind kind = Kind::fixed;
  LockKind lock = LockKind::none;
  bool through_any_algorithm = false;
};

/// Every algorithm on every lock, both directly and through AnyAlgorithm.
std::vector<LimiterType> every_limiter_type();

/// Those of them for which the predicate holds.
std::vector<LimiterType> limiter_types_where(bool (*predicate)(const LimiterType&));

/// A name that is valid in a test's name.
std::string name_of(const LimiterType& type);

inline std::ostream& operator<<(std::ostream& out, const LimiterType& type) {
  return out << name_of(type);
}

/// The largest limit that the documentation promises for this type.
Cost largest_limit(const LimiterType& type);

/// The rule's kind must be the type's.
std::unique_ptr<LimiterHandle> make_limiter(const LimiterType& type, const Rule& rule,
                                            const ManualClock& clock);

/// Calls allow() so many times, and returns how many were admitted.
int count_admitted(LimiterHandle& limiter, int calls);

}  // namespace sluice::testing
