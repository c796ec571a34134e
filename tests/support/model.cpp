#include "support/model.hpp"

#include <algorithm>
#include <limits>

namespace sluice::testing {
namespace {

Int128 divide_down(Int128 dividend, Int128 divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

Int128 divide_up(Int128 dividend, Int128 divisor) {
  return -divide_down(-dividend, divisor);
}

}  // namespace

Decision Model::try_acquire(Duration now, Cost cost) {
  const Decision decision = verdict(now, cost);
  if (decision.allowed) charge(now, cost);
  return with_state(decision, now);
}

Cost Model::try_acquire_up_to(Duration now, Cost cost) {
  const Cost granted = std::clamp<Cost>(cost, 0, remaining(now));
  charge(now, granted);
  return granted;
}

void Model::charge(Duration now, Cost cost) {
  if (cost <= 0) return;
  const Int128 time = judged_time(now.count());
  admissions_.push_back({time, window_start(time), cost, ++admitted_, refilled_by(time)});
}

void Model::block_for(Duration now, Duration length) {
  if (length > block_left(now)) blocked_until_ = Int128{now.count()} + length.count();
}

void Model::settle(Duration now, int admission, Cost reserved, Cost actual) {
  charge(now, actual - reserved);
  for (Admission& each : admissions_) {
    if (each.number == admission) each.cost = std::min(reserved, actual);
  }
  std::erase_if(admissions_, [](const Admission& each) { return each.cost == 0; });
}

void Model::change_limit(Duration now, Cost limit, Cost burst) {
  refill_offset_ = refilled_by(now.count()) - Int128{now.count()} * limit;
  rule_.limit = limit;
  rule_.burst = burst;
}

void Model::reset() {
  admissions_.clear();
  blocked_until_.reset();
}

Duration Model::block_left(Duration now) const {
  if (!blocked_until_ || *blocked_until_ <= now.count()) return {};
  return Duration{static_cast<Duration::rep>(*blocked_until_ - now.count())};
}

Decision Model::peek(Duration now, Cost cost) const {
  return with_state(verdict(now, cost), now);
}

Cost Model::used(Duration now) const {
  return static_cast<Cost>(
      std::min<Int128>(counted(now.count()), std::numeric_limits<Cost>::max()));
}

Cost Model::remaining(Duration now) const {
  if (block_left(now) > Duration::zero()) return 0;
  return std::max<Cost>(capacity_of(rule_) - used(now), 0);
}

Decision Model::verdict(Duration now, Cost cost) const {
  Decision decision{};
  if (cost < 0 || cost > capacity_of(rule_)) {
    decision.allowed = false;
    decision.reason = Reason::invalid_cost;
    decision.retry_after = never;
  } else if (cost > 0 && block_left(now) > Duration::zero()) {
    decision.allowed = false;
    decision.reason = Reason::blocked;
    decision.retry_after = std::max(block_left(now), shortest_wait(now.count(), cost));
  } else {
    decision.allowed = fits(now.count(), cost);
    decision.reason = decision.allowed ? Reason::admitted : Reason::over_limit;
    decision.retry_after = shortest_wait(now.count(), cost);
  }
  return decision;
}

Decision Model::with_state(Decision decision, Duration now) const {
  decision.limit_index = 0;
  decision.limit = capacity_of(rule_);
  decision.window = rule_.window;
  decision.remaining = remaining(now);
  decision.reset_after = std::max(block_left(now), shortest_wait(now.count(), capacity_of(rule_)));
  return decision;
}

bool Model::fits(Int128 reading, Cost cost) const {
  return cost == 0 || counted(reading) + cost <= capacity_of(rule_);
}

// With no traffic, what fits once fits ever after, so bisection finds the first such instant.
Duration Model::shortest_wait(Int128 reading, Cost cost) const {
  if (fits(reading, cost)) return Duration::zero();
  Int128 too_short = 0;
  Int128 enough = never.count();
  while (enough - too_short > 1) {
    const Int128 middle = (too_short + enough) / 2;
    (fits(reading + middle, cost) ? enough : too_short) = middle;
  }
  return Duration{static_cast<Duration::rep>(enough)};
}

// The time at which a reading is judged, and recorded: later than the reading if that is old.
Int128 Model::judged_time(Int128 reading) const {
  if (admissions_.empty() || rule_.kind == Kind::bucket) return reading;
  const Admission& newest = admissions_.back();
  return std::max(reading, rule_.kind == Kind::weighted ? newest.window_start : newest.time);
}

// The start of the window that an admission at this time would belong to.
Int128 Model::window_start(Int128 time) const {
  if (rule_.aligned) {
    const Int128 offset = rule_.offset.count();
    return divide_down(time - offset, window()) * window() + offset;
  }
  if (admissions_.empty()) return time;
  const Int128 last = admissions_.back().window_start;
  if (time < last + window()) return last;
  if (rule_.kind == Kind::weighted && time < last + 2 * window()) return last + window();
  return time;
}

Int128 Model::counted(Int128 reading) const {
  const Int128 time = judged_time(reading);
  switch (rule_.kind) {
    case Kind::fixed: return admitted_in_window(window_start(time));
    case Kind::window:  // as long as at most 100 admissions count
    case Kind::log: return admitted_since(time - window() + 1);
    case Kind::ring: return counted_by_ring(time, rule_.buckets - 1);
    case Kind::strict_ring: return counted_by_ring(time, rule_.buckets);
    case Kind::weighted: return counted_by_weight(time);
    case Kind::bucket: break;
  }
  return missing_tokens(time);
}

Int128 Model::admitted_since(Int128 time) const {
  Int128 total = 0;
  for (const Admission& admission : admissions_) {
    if (admission.time >= time) total += admission.cost;
  }
  return total;
}

Int128 Model::admitted_in_window(Int128 start) const {
  Int128 total = 0;
  for (const Admission& admission : admissions_) {
    if (admission.window_start == start) total += admission.cost;
  }
  return total;
}

Int128 Model::counted_by_ring(Int128 time, int older_buckets) const {
  const Int128 oldest_bucket = divide_down(time * rule_.buckets, window()) - older_buckets;
  Int128 total = 0;
  for (const Admission& admission : admissions_) {
    if (admission.time * rule_.buckets >= oldest_bucket * window()) total += admission.cost;
  }
  return total;
}

Int128 Model::counted_by_weight(Int128 time) const {
  const Int128 start = window_start(time);
  const Int128 time_left = start + window() - time;
  return divide_up(admitted_in_window(start - window()) * time_left, window()) +
         admitted_in_window(start);
}

// Time is counted here in L-ths of a nanosecond, so that one token refills in exactly W of them.
Int128 Model::refilled_by(Int128 time) const {
  return time * rule_.limit + refill_offset_;
}

Int128 Model::missing_tokens(Int128 time) const {
  if (admissions_.empty()) return 0;
  Int128 full_at = admissions_.front().refilled;
  for (const Admission& admission : admissions_) {
    full_at = std::max(full_at, admission.refilled) + admission.cost * window();
  }
  return divide_up(std::max<Int128>(full_at - refilled_by(time), 0), window());
}

}  // namespace sluice::testing
