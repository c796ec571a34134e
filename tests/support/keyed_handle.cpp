#include "support/keyed_handle.hpp"

#include <sluice/sluice.hpp>

#include "support/algorithm_of.hpp"

namespace sluice::testing {
namespace {

template <class Algorithm, class Lock>
class KeyedHandleTo final : public KeyedHandle {
 public:
  KeyedHandleTo(const Rule& rule, const TableOptions& options, const ManualClock& clock)
      : limiter_{
            of(rule),
            {.max_keys = options.max_keys,
             .when_full = options.when_full,
             .overflow = options.overflow ? std::optional{of(*options.overflow)} : std::nullopt,
             .keep_idle = options.keep_idle},
            clock} {}

  bool allow(Id key, const OwnRule& rule) override {
    return rule ? limiter_.allow(key, of(*rule)) : limiter_.allow(key);
  }
  bool allow_n(Id key, Cost cost, const OwnRule& rule) override {
    return rule ? limiter_.allow_n(key, cost, of(*rule)) : limiter_.allow_n(key, cost);
  }
  Decision try_acquire(Id key, Cost cost, const OwnRule& rule) override {
    return rule ? limiter_.try_acquire(key, cost, of(*rule)) : limiter_.try_acquire(key, cost);
  }
  Decision peek(Id key, Cost cost, const OwnRule& rule) override {
    return rule ? limiter_.peek(key, cost, of(*rule)) : limiter_.peek(key, cost);
  }
  Cost try_acquire_up_to(Id key, Cost cost, const OwnRule& rule) override {
    return rule ? limiter_.try_acquire_up_to(key, cost, of(*rule))
                : limiter_.try_acquire_up_to(key, cost);
  }
  Permit<> try_reserve(Id key, Cost cost, const OwnRule& rule) override {
    return rule ? limiter_.try_reserve(key, cost, of(*rule)) : limiter_.try_reserve(key, cost);
  }
  bool charge(Id key, Cost cost, const OwnRule& rule) override {
    return rule ? limiter_.charge(key, cost, of(*rule)) : limiter_.charge(key, cost);
  }
  bool block_for(Id key, Duration length) override { return limiter_.block_for(key, length); }
  void reconfigure(const Rule& rule) override { limiter_.reconfigure(of(rule)); }
  Cost remaining(Id key) override { return limiter_.remaining(key); }
  Cost used(Id key) override { return limiter_.used(key); }
  void reset(Id key) override { limiter_.reset(key); }
  void clear() override { limiter_.clear(); }
  std::size_t size() override { return limiter_.size(); }
  void shrink_to_fit() override { limiter_.shrink_to_fit(); }
  void for_each(const std::function<void(Id, Cost)>& visit) override { limiter_.for_each(visit); }
  std::size_t state_bytes() override { return limiter_.state_bytes(); }

 private:
  static Algorithm of(const Rule& rule) { return algorithm_of<Algorithm>(rule); }

  KeyedLimiter<Id, Algorithm, ManualClock, Lock> limiter_;
};

template <class Algorithm, class Lock>
std::unique_ptr<KeyedHandle> make(const Rule& rule, const TableOptions& options,
                                  const ManualClock& clock) {
  return std::unique_ptr<KeyedHandle>{new KeyedHandleTo<Algorithm, Lock>{rule, options, clock}};
}

}  // namespace

std::vector<LimiterType> every_keyed_type() {
  return limiter_types_where([](const LimiterType& type) {
    return type.lock == (type.through_any_algorithm ? LockKind::none : LockKind::mutex);
  });
}

std::vector<LimiterType> every_shared_keyed_type() {
  return limiter_types_where([](const LimiterType& type) {
    return type.lock == (type.through_any_algorithm ? LockKind::spin : LockKind::mutex);
  });
}

std::unique_ptr<KeyedHandle> make_keyed(const LimiterType& type, const Rule& rule,
                                        const TableOptions& options, const ManualClock& clock) {
  if (type.lock == LockKind::none) return make<AnyAlgorithm, NoLock>(rule, options, clock);
  if (type.lock == LockKind::spin) return make<AnyAlgorithm, SpinLock>(rule, options, clock);
  switch (rule.kind) {
    case Kind::fixed: return make<FixedWindow, Mutex>(rule, options, clock);
    case Kind::log: return make<SlidingLog, Mutex>(rule, options, clock);
    case Kind::window: return make<SlidingWindow, Mutex>(rule, options, clock);
    case Kind::ring:
    case Kind::strict_ring: return make<RingWindow, Mutex>(rule, options, clock);
    case Kind::weighted: return make<WeightedWindow, Mutex>(rule, options, clock);
    case Kind::bucket: break;
  }
  return make<TokenBucket, Mutex>(rule, options, clock);
}

Usage usage_of(KeyedHandle& limiter) {
  Usage usage;
  limiter.for_each([&](Id key, Cost used) { usage[key] += used; });
  return usage;
}

Id admit_each(KeyedHandle& limiter, Id first, Id end, Cost cost) {
  Id admitted = 0;
  for (Id key = first; key < end; ++key) {
    if (limiter.allow_n(key, cost)) ++admitted;
  }
  return admitted;
}

}  // namespace sluice::testing
