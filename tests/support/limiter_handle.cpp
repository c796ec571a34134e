#include "support/limiter_handle.hpp"

#include <concepts>
#include <mutex>
#include <stdexcept>

#include <sluice/sluice.hpp>

#include "support/algorithm_of.hpp"

namespace sluice::testing {
namespace {

// No more than a lockable must have.
class UsersLock {
 public:
  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

template <class Algorithm, class Lock>
class HandleTo final : public LimiterHandle {
 public:
  HandleTo(const Algorithm& algorithm, const ManualClock& clock) : limiter_{algorithm, clock} {}

  bool allow() override { return limiter_.allow(); }
  bool allow_n(Cost cost) override { return limiter_.allow_n(cost); }
  Decision try_acquire(Cost cost) override { return limiter_.try_acquire(cost); }
  Decision peek(Cost cost) override { return limiter_.peek(cost); }
  Cost remaining() override { return limiter_.remaining(); }
  Cost used() override { return limiter_.used(); }
  void reset() override { limiter_.reset(); }
  Cost try_acquire_up_to(Cost cost) override { return limiter_.try_acquire_up_to(cost); }
  void block_for(Duration length) override { limiter_.block_for(length); }

  void charge(Cost cost) override {
    if constexpr (has_lock || std::same_as<Algorithm, FixedWindow> ||
                  std::same_as<Algorithm, WeightedWindow> || std::same_as<Algorithm, TokenBucket>) {
      limiter_.charge(cost);
    } else {
      throw std::logic_error{"charge needs a lock"};
    }
  }

  Permit<> try_reserve(Cost cost) override {
    if constexpr (has_lock) {
      return limiter_.try_reserve(cost);
    } else {
      throw std::logic_error{"try_reserve needs a lock"};
    }
  }

  void reconfigure(const Rule& rule) override {
    if constexpr (has_lock) {
      limiter_.reconfigure(algorithm_of<Algorithm>(rule));
    } else {
      throw std::logic_error{"reconfigure needs a lock"};
    }
  }

 private:
  static constexpr bool has_lock = !std::same_as<Lock, Atomic>;

  RateLimiter<Algorithm, ManualClock, Lock> limiter_;
};

using Handle = std::unique_ptr<LimiterHandle>;

// make_unique would instantiate a unique_ptr for each type, which costs more than the limiters do.
template <class Algorithm>
Handle on_lock(LockKind lock, const Algorithm& algorithm, const ManualClock& clock) {
  switch (lock) {
    case LockKind::none: return Handle{new HandleTo<Algorithm, NoLock>{algorithm, clock}};
    case LockKind::mutex: return Handle{new HandleTo<Algorithm, Mutex>{algorithm, clock}};
    case LockKind::spin: return Handle{new HandleTo<Algorithm, SpinLock>{algorithm, clock}};
    case LockKind::users: return Handle{new HandleTo<Algorithm, UsersLock>{algorithm, clock}};
    case LockKind::atomic: break;
  }
  return Handle{new HandleTo<Algorithm, Atomic>{algorithm, clock}};
}

std::string name_of(LockKind lock) {
  switch (lock) {
    case LockKind::none: return "no_lock";
    case LockKind::mutex: return "mutex";
    case LockKind::spin: return "spin_lock";
    case LockKind::users: return "users_lock";
    case LockKind::atomic: break;
  }
  return "atomic";
}

}  // namespace

std::vector<LimiterType> every_limiter_type() {
  std::vector<LimiterType> types;
  for (const Kind kind : every_kind()) {
    for (const LockKind lock :
         {LockKind::none, LockKind::mutex, LockKind::spin, LockKind::users, LockKind::atomic}) {
      types.push_back({kind, lock, false});
      types.push_back({kind, lock, true});
    }
  }
  return types;
}

std::vector<LimiterType> limiter_types_where(bool (*predicate)(const LimiterType&)) {
  std::vector<LimiterType> types = every_limiter_type();
  std::erase_if(types, [predicate](const LimiterType& type) { return !predicate(type); });
  return types;
}

std::string name_of(const LimiterType& type) {
  return (type.through_any_algorithm ? "any_" : "") + std::string{name_of(type.kind)} + "_on_" +
         name_of(type.lock);
}

Cost largest_limit(const LimiterType& type) {
  if (type.lock != LockKind::atomic || type.kind == Kind::fixed || type.kind == Kind::bucket) {
    return 999'999'999'999'999;
  }
  return type.kind == Kind::log ? Cost{1} << 20 : (Cost{1} << 31) - 1;
}

Handle make_limiter(const LimiterType& type, const Rule& rule, const ManualClock& clock) {
  const Rate rate{rule.limit, rule.window};
  const Alignment alignment = rule.aligned ? Alignment::clock : Alignment::first_admission;
  if (type.through_any_algorithm) {
    const AnyAlgorithm algorithm{name_of(rule.kind),
                                 rate,
                                 {.alignment = alignment,
                                  .offset = rule.offset,
                                  .buckets = rule.buckets,
                                  .burst = rule.burst}};
    return on_lock(type.lock, algorithm, clock);
  }
  switch (rule.kind) {
    case Kind::fixed:
      return on_lock(type.lock, FixedWindow{rate, {.alignment = alignment, .offset = rule.offset}},
                     clock);
    case Kind::log: return on_lock(type.lock, SlidingLog{rate}, clock);
    case Kind::window: return on_lock(type.lock, SlidingWindow{rate}, clock);
    case Kind::ring: return on_lock(type.lock, RingWindow{rate, {.buckets = rule.buckets}}, clock);
    case Kind::strict_ring:
      return on_lock(type.lock, RingWindow{rate, {.buckets = rule.buckets, .strict = true}}, clock);
    case Kind::weighted:
      return on_lock(type.lock,
                     WeightedWindow{rate, {.alignment = alignment, .offset = rule.offset}}, clock);
    case Kind::bucket: break;
  }
  return on_lock(type.lock, TokenBucket{rate, {.burst = rule.burst}}, clock);
}

int count_admitted(LimiterHandle& limiter, int calls) {
  int admitted = 0;
  for (int call = 0; call < calls; ++call) {
    if (limiter.allow()) ++admitted;
  }
  return admitted;
}

}  // namespace sluice::testing
