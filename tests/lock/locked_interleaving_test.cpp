#include <gtest/gtest.h>

#include <ucontext.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <sluice/sluice.hpp>

// A locked limiter denies without its lock while "denied until" says so. This runs the real limiter
// through every interleaving of that atomic's loads and stores, the lock and the clock's readings.
namespace sluice::testing::locked {
namespace {

/// Runs threads as coroutines, which stop before each step that another thread could notice.
class Scheduler {
 public:
  static inline Scheduler* current = nullptr;

  /// `choices` says who goes on wherever several could; past its end, the first that can. Each run
  /// leaves it at the next schedule, and returns false after the last.
  bool run(const std::vector<std::function<void()>>& bodies, std::vector<std::size_t>& choices) {
    current = this;
    threads_.resize(bodies.size());
    for (std::size_t index = 0; index < bodies.size(); ++index) {
      start(threads_[index], bodies[index]);
    }
    std::vector<std::size_t> options;
    for (std::vector<Thread*> ready = ready_threads(); !ready.empty(); ready = ready_threads()) {
      if (choices.size() == options.size()) choices.push_back(0);
      resume(*ready[choices[options.size()]]);
      options.push_back(ready.size());
    }
    current = nullptr;
    while (!choices.empty() && ++choices.back() == options[choices.size() - 1]) {
      choices.pop_back();
    }
    return !choices.empty();
  }

  /// Returns once this thread is chosen, which it is not while `is_blocked` points to true.
  static void step(const bool* is_blocked = nullptr) {
    if (current == nullptr) return;
    current->running_->is_blocked = is_blocked;
    swapcontext(&current->running_->context, &current->home_);
  }

 private:
  struct Thread {
    ucontext_t context{};
    std::vector<char> stack = std::vector<char>(1 << 17);
    const std::function<void()>* body = nullptr;  // null once it has ended
    const bool* is_blocked = nullptr;
  };

  void start(Thread& thread, const std::function<void()>& body) {
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
    thread.context.uc_link = &home_;
    thread.body = &body;
    const auto entry = [] {
      (*current->running_->body)();
      current->running_->body = nullptr;
    };
    makecontext(&thread.context, entry, 0);
    resume(thread);  // up to its first step
  }

  void resume(Thread& thread) {
    running_ = &thread;
    swapcontext(&home_, &thread.context);
  }

  std::vector<Thread*> ready_threads() {
    std::vector<Thread*> ready;
    for (Thread& thread : threads_) {
      const bool is_blocked = thread.is_blocked != nullptr && *thread.is_blocked;
      if (thread.body != nullptr && !is_blocked) ready.push_back(&thread);
    }
    return ready;
  }

  ucontext_t home_{};
  std::vector<Thread> threads_;
  Thread* running_ = nullptr;
};

struct SteppingLock {
  static inline int times_locked = 0;
  bool is_held = false;

  void lock() {
    Scheduler::step(&is_held);
    is_held = true;
    ++times_locked;
  }
  void unlock() { is_held = false; }
};

struct SteppingTime {
  Duration value;

  [[nodiscard]] Duration load(std::memory_order /*order*/) const {
    Scheduler::step();
    return value;
  }
  void store(Duration next, std::memory_order /*order*/) {
    Scheduler::step();
    value = next;
  }
};

struct SteppingClock {
  const Duration* time;

  [[nodiscard]] std::chrono::sys_time<Duration> now() const {
    Scheduler::step();
    return std::chrono::sys_time<Duration>{*time};
  }
};

}  // namespace
}  // namespace sluice::testing::locked

template <>
struct sluice::detail::AtomicTimeOf<sluice::testing::locked::SteppingLock> {
  using type = testing::locked::SteppingTime;
};

template <>
inline constexpr bool sluice::detail::is_thread_safe_clock<sluice::testing::locked::SteppingClock> =
    true;

namespace sluice::testing::locked {
namespace {

using namespace std::chrono_literals;

enum class Call { allow, allow_two, try_acquire, refund, reset, raise_limit, block, pass_time };

/// A limit of 3 that is spent, partly by an open permit, and has denied a call.
template <class Lock>
struct World {
  explicit World(std::string_view algorithm)
      : name{algorithm}, limiter{AnyAlgorithm{name, Rate{3, 60us}}, SteppingClock{&time}} {
    EXPECT_TRUE(limiter.allow_n(2));
    permit = limiter.try_reserve(1);
    EXPECT_FALSE(limiter.allow());
  }

  bool make(Call call) {
    switch (call) {
      case Call::allow: return limiter.allow();
      case Call::allow_two: return limiter.allow_n(2);
      case Call::try_acquire: return limiter.try_acquire().allowed;
      case Call::refund: Permit<>{std::move(permit)}.refund(); break;
      case Call::reset: limiter.reset(); break;
      case Call::raise_limit: limiter.reconfigure(AnyAlgorithm{name, Rate{4, 60us}}); break;
      case Call::block: limiter.block_for(10us); break;
      case Call::pass_time: Scheduler::step(); time += 40us;
    }
    return true;
  }

  /// The final state shows in the verdicts of further calls.
  void probe(std::vector<bool>& answers) {
    for (int call = 0; call < 8; ++call) {
      answers.push_back(limiter.allow());
      if (call >= 3) time += 15us;
    }
  }

  std::string_view name;
  Duration time{};
  RateLimiter<AnyAlgorithm, SteppingClock, Lock> limiter;
  Permit<> permit;
};

/// Calls 2t and 2t + 1 are thread t's.
using Calls = std::vector<Call>;

struct SerialRun {
  std::vector<std::size_t> order;
  std::vector<bool> answers;
};

/// On `NoLock`, which has no "denied until".
std::vector<SerialRun> serial_runs(std::string_view algorithm, const Calls& calls) {
  std::vector<std::size_t> order(calls.size());
  std::generate(order.begin(), order.end(), [next = std::size_t{0}]() mutable { return next++; });
  std::vector<SerialRun> runs;
  do {
    World<NoLock> world{algorithm};
    std::vector<bool> answers(calls.size());
    for (const std::size_t index : order) {
      answers[index] = world.make(calls[index]);
    }
    world.probe(answers);
    runs.push_back({order, answers});
  } while (std::next_permutation(order.begin(), order.end()));
  return runs;
}

/// When a call began and ended, in steps of the schedule.
struct Span {
  int start = 0;
  int end = 0;
};

bool keeps_real_order(const std::vector<std::size_t>& order, const std::vector<Span>& spans) {
  int latest_start = 0;
  return std::all_of(order.begin(), order.end(), [&](std::size_t index) {
    latest_start = std::max(latest_start, spans[index].start);
    return spans[index].end > latest_start;
  });
}

/// Returns how many schedules there were.
int expect_all_schedules_serial(std::string_view algorithm, const Calls& calls) {
  const std::vector<SerialRun> runs = serial_runs(algorithm, calls);
  Scheduler scheduler;
  std::vector<std::size_t> choices;
  for (int schedules = 1;; ++schedules) {
    World<SteppingLock> world{algorithm};
    std::vector<bool> answers(calls.size());
    std::vector<Span> spans(calls.size());
    int events = 0;
    std::vector<std::function<void()>> threads;
    for (std::size_t first = 0; first < calls.size(); first += 2) {
      threads.emplace_back([&, first] {
        for (std::size_t index = first; index < std::min(first + 2, calls.size()); ++index) {
          Scheduler::step();
          spans[index].start = ++events;
          answers[index] = world.make(calls[index]);
          spans[index].end = ++events;
        }
      });
    }
    const bool has_more = scheduler.run(threads, choices);
    world.probe(answers);
    const bool is_serial = std::any_of(runs.begin(), runs.end(), [&](const SerialRun& run) {
      return run.answers == answers && keeps_real_order(run.order, spans);
    });
    EXPECT_TRUE(is_serial) << algorithm << ", calls " << ::testing::PrintToString(calls)
                           << ", schedule " << schedules;
    if (!has_more || !is_serial) return schedules;
  }
}

TEST(DeniedUntil, SparesASpentLimitItsLock) {
  World<SteppingLock> world{"ring_window"};
  const int before = SteppingLock::times_locked;
  EXPECT_FALSE(world.make(Call::allow));
  EXPECT_FALSE(world.make(Call::allow_two));
  EXPECT_EQ(SteppingLock::times_locked, before);
}

TEST(DeniedUntil, EveryScheduleOfACallAgainstAnyTwoOthersIsSerial) {
  constexpr int kinds = static_cast<int>(Call::pass_time) + 1;
  int schedules = 0;
  for (const std::string_view algorithm : AnyAlgorithm::names) {
    for (int pair = 0; pair < kinds * kinds && !HasFailure(); ++pair) {
      schedules += expect_all_schedules_serial(
          algorithm,
          {static_cast<Call>(pair / kinds), static_cast<Call>(pair % kinds), Call::allow});
    }
  }
  EXPECT_GT(schedules, 10'000);
}

TEST(DeniedUntil, EveryScheduleOfTwoThreadsWithTwoCallsEachIsSerial) {
  std::mt19937 random{1};
  const auto any_call = [&] { return static_cast<Call>(random() % 8); };
  for (const std::string_view algorithm : AnyAlgorithm::names) {
    for (int scenario = 0; scenario < 3 && !HasFailure(); ++scenario) {
      expect_all_schedules_serial(algorithm, {any_call(), Call::allow, Call::allow, any_call()});
    }
  }
}

}  // namespace
}  // namespace sluice::testing::locked
