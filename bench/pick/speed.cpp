#include "pick/speed.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include <sluice/sluice.hpp>

namespace sluice::pick {
namespace {

using namespace std::chrono_literals;
using Stopwatch = std::chrono::steady_clock;

/// Makes calls_per_run calls on a limiter that it owns, and returns how many were admitted.
using Run = std::function<int()>;

template <class Lock, class Algorithm>
Run run_on(const Algorithm& algorithm) {
  return [limiter = std::make_shared<RateLimiter<Algorithm, SteadyClock, Lock>>(algorithm)] {
    int admitted = 0;
    for (int call = 0; call < calls_per_run; ++call)
      admitted += limiter->allow() ? 1 : 0;
    return admitted;
  };
}

/// A rate that no loop can reach. The log's window is short enough for its entries to expire
/// during a run, as they do in use.
Rate admitting_rate(std::string_view algorithm) {
  return algorithm == "sliding_log" ? Rate{1 << 15, 50us} : Rate{1'000'000'000, 1s};
}

/// A rate that the warm-up spends, and of which nothing comes back while we measure.
Rate denying_rate() {
  return Rate{100, 24h * 365};
}

/// The best time of one limiter at one verdict.
class Timing {
 public:
  Timing(const SpeedCase& timed, std::int64_t buckets, bool admitting)
      : name_{timed.algorithm}, expected_{admitting ? calls_per_run : 0} {
    const Rule rule{admitting ? admitting_rate(timed.algorithm) : denying_rate(), buckets};
    run_ = make_algorithm(timed.algorithm, rule).visit([&](const auto& concrete) {
      return timed.lock == LockKind::mutex ? run_on<Mutex>(concrete) : run_on<Atomic>(concrete);
    });
  }

  void run_once() {
    run_();  // warms the caches, and brings the limiter to its steady state
    const Stopwatch::time_point start = Stopwatch::now();
    const int admitted = run_();
    const std::chrono::duration<double, std::nano> elapsed = Stopwatch::now() - start;
    if (admitted != expected_) {
      throw std::logic_error{std::string{name_} + " gave the wrong verdict while it was timed"};
    }
    best_ns_ = std::min(best_ns_, elapsed.count() / calls_per_run);
  }

  [[nodiscard]] double best_ns() const { return best_ns_; }

 private:
  std::string_view name_;
  int expected_;
  Run run_;
  double best_ns_ = std::numeric_limits<double>::infinity();
};

struct CaseTimings {
  Timing admitting;
  Timing denying;
};

}  // namespace

SpeedResults measure_speeds(const std::vector<SpeedCase>& cases, std::int64_t buckets,
                            Duration budget) {
  // Until a process starts a thread, glibc locks a mutex without atomic instructions. No program
  // that needs a lock gets that discount.
  std::thread{[] {}}.join();

  std::vector<CaseTimings> timings;
  timings.reserve(cases.size());
  for (const SpeedCase& timed : cases) {
    timings.push_back({Timing{timed, buckets, true}, Timing{timed, buckets, false}});
  }

  SpeedResults results;
  const Stopwatch::time_point start = Stopwatch::now();
  do {
    for (CaseTimings& timing : timings) {
      timing.admitting.run_once();
      timing.denying.run_once();
    }
    ++results.runs;
  } while (Stopwatch::now() - start < budget);

  for (const CaseTimings& timing : timings) {
    results.speeds.push_back({timing.admitting.best_ns(), timing.denying.best_ns()});
  }
  return results;
}

}  // namespace sluice::pick
