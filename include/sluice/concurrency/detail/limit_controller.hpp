#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include <sluice/concurrency/adaptive.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Finds how many calls a service can have in flight. It has no clock and no lock.
///
/// Up to the service's capacity, latency stays at a *baseline*, and past it latency grows with the
/// limit. So the limit is steered to where latency is 1.67 times the baseline. But latency also
/// rises when the service is just slower. A *probe* tells the two apart: it cuts the limit for as
/// long as latency falls in step, and what is left is the baseline. Latency lowers the limit only
/// while calls are being denied, so it never turns healthy traffic away.
class LimitController {
 public:
  /// A call that has ended. Times are in any one unit.
  struct Call {
    double started;
    double latency;
    double units;
    /// With its own units.
    double in_flight;
    bool is_overloaded;
    /// Some call was denied, or had to wait, since the last one ended.
    bool follows_denial;
  };

  explicit LimitController(const Adaptive& bounds, double limit = first_limit) noexcept
      : bounds_{bounds} {
    set_limit(limit);
  }

  [[nodiscard]] Cost limit() const noexcept { return static_cast<Cost>(std::ceil(limit_)); }

  /// It ends a probe, which would take the new limit for its own cut.
  void go_on_from(double limit) noexcept {
    latency_before_probe_ = 0;
    round_ = {};
    set_limit(limit);
  }

  /// True if a round has ended, so that the limit may have changed.
  bool record(const Call& call) noexcept {
    const double ended = call.started + call.latency;
    changed_at_ = std::min(changed_at_, ended);  // for a clock that was set back
    if (call.started < changed_at_) return false;
    if (units_to_skip_ > 0) {
      units_to_skip_ -= call.units;
      return false;
    }
    Round& round = round_;
    ++round.calls;
    round.units += call.units;
    round.in_flight += call.in_flight;
    round.peak = std::max(round.peak, call.in_flight);
    round.denials += call.follows_denial ? 1 : 0;
    if (call.is_overloaded) {
      ++round.overloads;
    } else {
      // A call that is this quick has failed early or met a cache, and tells nothing of a queue.
      (call.latency * 16 < baseline_ ? round.quick : round.usual).add(call.latency);
    }
    if (!is_collapsing() && !is_round_over()) return false;
    const double before = limit_;
    conclude();
    // Calls from under the old limit would blur the next round, and so would the first under the
    // new one, since the quickest of them end first.
    if (limit_ < 0.8 * before || limit_ > 1.25 * before) {
      changed_at_ = ended;
      units_to_skip_ = std::min(limit_, 2 * call.in_flight) * 2 / 3;
    }
    round_ = {};
    return true;
  }

 private:
  // The numbers in this class were fitted to the simulations in tests/concurrency.
  static constexpr double first_limit = 64;
  /// These two are multiples of the baseline. Past the second, the service itself may have changed.
  static constexpr double target_ratio = 1.67;
  static constexpr double probe_ratio = 3;

  static constexpr double longest_probe_interval = 80;

  struct Latencies {
    double count = 0;
    double sum = 0;
    double squares = 0;

    void add(double latency) noexcept {
      ++count;
      sum += latency;
      squares += latency * latency;
    }

    /// Whether the mean's standard error is below this share of it.
    [[nodiscard]] bool is_within(double share) const noexcept {
      return squares * count < sum * sum * (1 + share * share * count);
    }
  };

  struct Round {
    double calls = 0;
    double units = 0;
    double in_flight = 0;
    double peak = 0;
    double denials = 0;
    double overloads = 0;
    Latencies usual{};
    Latencies quick{};

    [[nodiscard]] const Latencies& representative() const noexcept {
      return quick.count > 9 * usual.count ? quick : usual;
    }
  };

  void set_limit(double limit) noexcept {
    limit_ = std::clamp(limit, static_cast<double>(bounds_.min), static_cast<double>(bounds_.max));
  }

  [[nodiscard]] bool is_collapsing() const noexcept {
    return round_.overloads >= 4 && round_.overloads * 10 >= round_.calls;
  }

  [[nodiscard]] bool has_too_many_overloads_to_grow() const noexcept {
    return round_.overloads * 50 > round_.calls;
  }

  [[nodiscard]] bool is_round_over() const noexcept {
    if (round_.calls < 25 || round_.units < round_.peak) return false;
    return round_.calls >= 1000 || round_.representative().is_within(0.13);
  }

  void conclude() noexcept {
    const double in_flight = round_.in_flight / round_.calls;
    if (is_collapsing()) {
      latency_before_probe_ = 0;
      return set_limit(0.6 * std::min(limit_, round_.peak));
    }
    const double latency =
        std::max(round_.representative().sum / round_.representative().count, 1e-9);
    if (latency_before_probe_ > 0) return end_probe(latency);
    if (baseline_ == 0) baseline_ = latency;
    const double latency_ratio = latency / baseline_;
    if (latency_ratio < 1) baseline_ += (latency - baseline_) * (latency_ratio < 0.6 ? 1 : 0.1);

    if (round_.denials * 10 < round_.calls) return make_room(latency_ratio, latency);
    const double wanted = std::min(in_flight, limit_) * target_ratio / latency_ratio;
    const double capacity = wanted / target_ratio;
    if (latency_ratio > probe_ratio) return probe(latency, std::max(0.9 * capacity, in_flight / 4));
    // This goes well below the capacity, or a baseline that is too high would confirm itself.
    if (latency_ratio > 1.15 && --rounds_until_probe_ <= 0)
      return probe(latency, std::max(0.6 * capacity, in_flight / 4));
    if (latency_ratio > target_ratio) return set_limit((limit_ + wanted) / 2);
    if (has_too_many_overloads_to_grow()) return;
    set_limit(latency_ratio < 1.15 ? limit_ * 1.6
                                   : limit_ * (1 + target_ratio / latency_ratio) / 2);
  }

  /// While nearly all calls get in, the limit stays well clear of them.
  void make_room(double latency_ratio, double latency) noexcept {
    if (latency_ratio > target_ratio || has_too_many_overloads_to_grow()) return;
    if (latency_ratio > 1) baseline_ += (latency - baseline_) * 0.02;
    set_limit(std::max(limit_, std::min(2 * round_.peak + 8, 2 * limit_)));
  }

  void probe(double latency, double most) noexcept {
    latency_before_probe_ = latency;
    limit_before_probe_ = static_cast<double>(limit());
    set_limit(std::min(limit_ / 2, most));
  }

  void end_probe(double latency) noexcept {
    const double latency_ratio = latency / baseline_;
    const bool confirms_baseline = latency_ratio > 0.8 && latency_ratio < 1.25;
    // Behind a queue, latency falls in step with the limit. So this is near 1 until the queue is
    // gone.
    const double latency_per_slot_change =
        latency / latency_before_probe_ * limit_before_probe_ / static_cast<double>(limit());
    if (latency_per_slot_change < 0.7 && latency_ratio < 1.25) {
      // No queue explains such a fall: the service has recovered, and another cut would only deny.
      latency_before_probe_ = 0;
      return set_limit(limit_ * target_ratio);
    }
    if (latency_per_slot_change < (confirms_baseline ? 1.15 : 1.5) && limit() > bounds_.min)
      return probe(latency, limit_);
    baseline_ = confirms_baseline ? (2 * baseline_ + latency) / 3 : latency;
    // One comparison can mislead, so a new baseline is checked at the next chance.
    probe_interval_ =
        confirms_baseline ? std::clamp(2 * probe_interval_, 20.0, longest_probe_interval) : 1;
    rounds_until_probe_ = probe_interval_;
    // By Little's law, this gives the throughput from before the probe at the latency aimed for.
    set_limit(std::max(
        limit_before_probe_ * target_ratio * std::min(baseline_ / latency_before_probe_, 1.0),
        limit_ + 1));
    latency_before_probe_ = 0;
  }

  Adaptive bounds_;
  double limit_ = 0;
  double baseline_ = 0;
  Round round_;
  double changed_at_ = std::numeric_limits<double>::lowest();
  double units_to_skip_ = 0;
  /// The latency before the probe that is under way, or 0.
  double latency_before_probe_ = 0;
  double limit_before_probe_ = 0;
  double probe_interval_ = 5;
  double rounds_until_probe_ = 0;
};

}  // namespace sluice::detail
