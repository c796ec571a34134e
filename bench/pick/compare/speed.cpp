#include "pick/compare/speed.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include <sluice/sluice.hpp>

#include "pick/compare/visit_named.hpp"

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

/// A rate that no loop can reach. Where admissions are entries, the window is short enough for them
/// to expire during a run, as they do in use.
Rate admitting_rate(std::string_view algorithm) {
  const bool keeps_entries = algorithm == "sliding_window" || algorithm == "sliding_log";
  return keeps_entries ? Rate{1 << 15, 50us} : Rate{1'000'000'000, 1s};
}

/// A rate that the warm-up spends, and of which nothing comes back while we measure.
Rate denying_rate() {
  return Rate{100, 24h * 365};
}

void insert_in_order(std::vector<double>& figures, double figure) {
  figures.insert(std::upper_bound(figures.begin(), figures.end(), figure), figure);
}

/// One limiter that always gives one verdict, and how fast it did.
class Timing {
 public:
  Timing(const SpeedCase& timed, std::int64_t buckets, bool admitting)
      : name_{timed.algorithm}, expected_{admitting ? calls_per_run : 0} {
    const Rate rate = admitting ? admitting_rate(timed.algorithm) : denying_rate();
    const AnyAlgorithm algorithm{timed.algorithm, rate, {.buckets = buckets}};
    run_ = visit_named(algorithm, [&](const auto& concrete) {
      return timed.lock == LockKind::mutex ? run_on<Mutex>(concrete) : run_on<Atomic>(concrete);
    });
  }

  void run_once() {
    run_();  // warms the caches, and brings the limiter to its steady state
    const Stopwatch::time_point start = Stopwatch::now();
    run_checked();
    const std::chrono::duration<double, std::nano> elapsed = Stopwatch::now() - start;
    insert_in_order(times_ns_, elapsed.count() / calls_per_run);
  }

  void run_on_threads(unsigned count, Duration length) {
    run_();
    const Stopwatch::time_point start = Stopwatch::now() + 1ms;  // time for all to be ready
    const auto call_until_the_end = [&] {
      std::this_thread::sleep_until(start);
      double calls = 0;
      do {
        run_checked();
        calls += calls_per_run;
      } while (Stopwatch::now() - start < length);
      return calls;
    };
    std::vector<std::future<double>> threads(count);
    for (std::future<double>& thread : threads) {
      thread = std::async(std::launch::async, call_until_the_end);
    }
    double calls = 0;
    for (std::future<double>& thread : threads) {
      calls += thread.get();
    }
    const std::chrono::duration<double, std::micro> elapsed = Stopwatch::now() - start;
    insert_in_order(throughputs_, calls / elapsed.count());
  }

  [[nodiscard]] double best_ns() const { return times_ns_.front(); }
  [[nodiscard]] double noise_ns() const { return times_ns_[times_ns_.size() / 2] - best_ns(); }
  [[nodiscard]] double median_throughput() const { return throughputs_[throughputs_.size() / 2]; }

 private:
  void run_checked() const {
    if (run_() != expected_) {
      throw std::logic_error{std::string{name_} + " gave the wrong verdict while it was timed"};
    }
  }

  std::string_view name_;
  int expected_;
  Run run_;
  std::vector<double> times_ns_;     // in rising order
  std::vector<double> throughputs_;  // in rising order
};

struct CaseTimings {
  Timing admitting;
  Timing denying;
  unsigned threads = 1;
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
    results.speeds.push_back({timing.admitting.best_ns(), timing.denying.best_ns(),
                              std::max(timing.admitting.noise_ns(), timing.denying.noise_ns())});
  }
  return results;
}

std::vector<std::vector<Throughput>> measure_throughputs(const std::vector<SpeedCase>& cases,
                                                         const std::vector<unsigned>& thread_counts,
                                                         std::int64_t buckets, Duration budget) {
  std::vector<CaseTimings> timings;
  for (const unsigned count : thread_counts) {
    for (const SpeedCase& timed : cases) {
      timings.push_back({Timing{timed, buckets, true}, Timing{timed, buckets, false}, count});
    }
  }

  const Duration length = budget / 100;
  const Stopwatch::time_point start = Stopwatch::now();
  do {
    for (CaseTimings& timing : timings) {
      timing.admitting.run_on_threads(timing.threads, length);
      timing.denying.run_on_threads(timing.threads, length);
    }
  } while (Stopwatch::now() - start < budget);

  std::vector<std::vector<Throughput>> results(cases.size());
  for (std::size_t index = 0; index < timings.size(); ++index) {
    const CaseTimings& timing = timings[index];
    results[index % cases.size()].push_back(
        {timing.threads, timing.admitting.median_throughput(), timing.denying.median_throughput()});
  }
  return results;
}

}  // namespace sluice::pick
