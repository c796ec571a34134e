#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include <sluice/clock/manual_clock.hpp>
#include <sluice/concurrency/concurrency_limiter.hpp>

namespace sluice::testing {

/// A stretch in the life of a service. Times are in seconds.
struct Phase {
  std::size_t workers;
  /// The mean time that a worker takes for a call, and so the latency when idle.
  double service_time;
  double arrivals_a_second;
  /// The standard deviation of the service time's logarithm.
  double spread = 0.5;

  [[nodiscard]] double capacity() const { return static_cast<double>(workers) / service_time; }
};

/// Workers behind one queue and a limiter, with Poisson arrivals and lognormal service times.
class SimulatedService {
 public:
  struct Figures {
    /// A share of the arrivals, a share of the capacity, and a multiple of the idle latency.
    double denied = 0;
    double served = 0;
    double latency = 0;
  };

  template <class Limit>
  SimulatedService(Limit limit, unsigned seed) : limiter{limit, {}, clock_}, random_{seed} {}

  Figures run(const Phase& phase, double seconds) {
    double arrived = 0;
    double denied = 0;
    double ended = 0;
    double waited = 0;
    double busy = 0;
    const double end = now_ + seconds;
    std::exponential_distribution<double> gap{phase.arrivals_a_second};
    for (double arrival = now_ + gap(random_); now_ < end;) {
      start_calls(phase);
      const double completion = serving_.empty() ? end : serving_.begin()->first;
      const double next = std::min({arrival, completion, end});
      busy += static_cast<double>(std::min(serving_.size(), phase.workers)) * (next - now_);
      now_ = next;
      clock_.set(Duration{std::llround(now_ * 1e9)});
      if (now_ == arrival) {
        ++arrived;
        arrival += gap(random_);
        Slot slot = limiter.try_enter(units);
        slot ? queue_.push_back({std::move(slot), now_}) : void(++denied);
      } else if (now_ < end) {
        auto call = serving_.extract(serving_.begin());
        ++ended;
        waited += now_ - call.mapped().arrived;
        if (on_end) on_end(call.mapped().slot, now_ - call.mapped().arrived);
      }
    }
    return {denied / std::max(arrived, 1.0), busy / seconds / static_cast<double>(phase.workers),
            waited / std::max(ended, 1.0) / phase.service_time};
  }

 private:
  ManualClock clock_;

 public:
  ConcurrencyLimiter limiter;
  /// What each call takes.
  Cost units = 1;
  /// Gets each call's slot and latency, just before the slot is freed.
  std::function<void(Slot&, double)> on_end;

 private:
  struct Call {
    Slot slot;
    double arrived;
  };

  void start_calls(const Phase& phase) {
    for (; !queue_.empty() && serving_.size() < phase.workers; queue_.pop_front()) {
      const double factor = std::exp(phase.spread * (normal_(random_) - phase.spread / 2));
      serving_.emplace(now_ + phase.service_time * factor, std::move(queue_.front()));
    }
  }

  std::mt19937 random_;
  std::normal_distribution<double> normal_;
  double now_ = 0;
  std::deque<Call> queue_;
  std::multimap<double, Call> serving_;
};

/// A phase, the time that the limit gets to settle in it, and whether it is more than can be
/// served.
struct Step {
  const char* name;
  Phase phase;
  double grace;
  bool is_overload;
};

/// The stories that an adaptive limit has to get right, for a service with 60% load at first.
inline std::vector<std::vector<Step>> overload_stories(std::size_t workers, double time) {
  const double load = 0.6 * static_cast<double>(workers) / time;
  const Step healthy{"healthy", {workers, time, load}, 30, false};
  const Step recovered{"recovered", healthy.phase, 15, false};
  return {{healthy, {"fewer workers", {workers / 10, time, load}, 30, true}, recovered},
          {healthy, {"slower workers", {workers, 10 * time, load}, 30, true}, recovered},
          {healthy, {"slower, with workers to spare", {20 * workers, 10 * time, load}, 30, false}},
          {{"nearly idle, very uneven", {workers, time, load / 10, 2}, 30, false}},
          {{"overloaded from the start", {workers / 10, time, load / 2}, 30, true}},
          {{"healthy, few workers", {workers / 10, time, load / 10}, 30, false}}};
}

}  // namespace sluice::testing
