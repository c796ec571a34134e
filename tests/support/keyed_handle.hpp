#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <sluice/clock/manual_clock.hpp>
#include <sluice/keyed_limiter.hpp>
#include <sluice/types/decision.hpp>

#include "support/limiter_handle.hpp"
#include "support/rule.hpp"

namespace sluice::testing {

using Id = std::uint64_t;

/// A call's own rule, if it brings one. Only AnyAlgorithm takes another kind than the limiter's.
using OwnRule = std::optional<Rule>;

/// A real KeyedLimiter of any type, so that a test's body is compiled once for all of them.
class KeyedHandle {
 public:
  KeyedHandle() = default;
  KeyedHandle(const KeyedHandle&) = delete;
  KeyedHandle(KeyedHandle&&) = delete;
  KeyedHandle& operator=(const KeyedHandle&) = delete;
  KeyedHandle& operator=(KeyedHandle&&) = delete;
  virtual ~KeyedHandle() = default;

  virtual bool allow(Id key, const OwnRule& rule = {}) = 0;
  virtual bool allow_n(Id key, Cost cost, const OwnRule& rule = {}) = 0;
  virtual Decision try_acquire(Id key, Cost cost = 1, const OwnRule& rule = {}) = 0;
  virtual Decision peek(Id key, Cost cost = 1, const OwnRule& rule = {}) = 0;
  virtual Cost try_acquire_up_to(Id key, Cost cost, const OwnRule& rule = {}) = 0;
  virtual Permit<> try_reserve(Id key, Cost cost, const OwnRule& rule = {}) = 0;
  virtual bool charge(Id key, Cost cost, const OwnRule& rule = {}) = 0;
  virtual bool block_for(Id key, Duration length) = 0;
  virtual void reconfigure(const Rule& rule) = 0;
  virtual Cost remaining(Id key) = 0;
  virtual Cost used(Id key) = 0;
  virtual void reset(Id key) = 0;
  virtual void clear() = 0;
  virtual std::size_t size() = 0;
  virtual void shrink_to_fit() = 0;
  virtual void for_each(const std::function<void(Id, Cost)>& visit) = 0;
  virtual std::size_t state_bytes() = 0;
};

struct TableOptions {
  std::size_t max_keys = 1'000'000;
  WhenFull when_full = WhenFull::deny;
  std::optional<Rule> overflow{};
  Duration keep_idle{};
};

/// Every algorithm: directly on Mutex, and through AnyAlgorithm on NoLock.
std::vector<LimiterType> every_keyed_type();

/// The same for threads, with SpinLock in the place of NoLock.
std::vector<LimiterType> every_shared_keyed_type();

/// The type is one of those. The rule's kind must be the type's.
std::unique_ptr<KeyedHandle> make_keyed(const LimiterType& type, const Rule& rule,
                                        const TableOptions& options, const ManualClock& clock);

using Usage = std::map<Id, Cost>;

/// What for_each shows. A key that it showed twice would count twice.
Usage usage_of(KeyedHandle& limiter);

/// Calls allow_n once for each key from `first` up to `end`, and returns how many were admitted.
Id admit_each(KeyedHandle& limiter, Id first, Id end, Cost cost = 1);

}  // namespace sluice::testing
