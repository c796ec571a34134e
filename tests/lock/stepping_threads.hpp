#pragma once

#include <gtest/gtest.h>

#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include <sluice/sluice.hpp>

// Some calls bypass a limiter's lock. This runs a real limiter through the interleavings of the
// lock, the atomics beside it and the clock's readings, and compares each with the serial orders.
namespace sluice::testing::locked {

/// Runs threads as coroutines, which stop before each step that another thread could notice.
class Scheduler {
 public:
  static inline Scheduler* current = nullptr;

  /// It tries the schedules in which a thread that could go on is stopped at most so often.
  explicit Scheduler(int preemptions) : most_preemptions_{preemptions} {}

  /// `choices` says who goes on wherever several could; past its end, the first that can. Each run
  /// leaves it at the next schedule, and returns false after the last.
  bool run(const std::vector<std::function<void()>>& bodies, std::vector<std::size_t>& choices) {
    current = this;
    threads_.resize(bodies.size());
    for (std::size_t index = 0; index < bodies.size(); ++index) {
      start(threads_[index], bodies[index]);
    }
    std::vector<std::size_t> options;
    int preemptions = 0;
    running_ = nullptr;
    for (std::vector<Thread*> ready = ready_threads(); !ready.empty(); ready = ready_threads()) {
      const bool can_go_on = std::ranges::count(ready, running_) != 0;
      if (can_go_on && preemptions == most_preemptions_) ready = {running_};
      if (choices.size() == options.size()) choices.push_back(0);
      Thread* next = ready[choices[options.size()]];
      if (can_go_on && next != running_) ++preemptions;
      resume(*next);
      options.push_back(ready.size());
    }
    EXPECT_EQ(std::ranges::count(threads_, nullptr, &Thread::body), std::ssize(threads_))
        << "the threads wait for each other";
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
    detail::this_thread_group() = static_cast<std::size_t>(&thread - threads_.data());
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

  int most_preemptions_;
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

template <class T>
struct SteppingAtomic {
  T value;

  [[nodiscard]] T load(std::memory_order /*order*/ = {}) const {
    Scheduler::step();
    return value;
  }
  void store(T next, std::memory_order /*order*/ = {}) { exchange(next); }
  T exchange(T next, std::memory_order /*order*/ = {}) {
    Scheduler::step();
    return std::exchange(value, next);
  }
  bool compare_exchange_weak(T& expected, T next, std::memory_order /*success*/,
                             std::memory_order /*failure*/) {
    Scheduler::step();
    if (std::exchange(expected, value) != value) return false;
    value = next;
    return true;
  }
};

/// A visitor's seat. To look at one that nobody has ever taken is no step, and a thread that spins
/// on one is blocked.
template <>
struct SteppingAtomic<const void*> {
  const void* value;
  bool is_taken = false;
  bool was_ever_taken = false;
  mutable bool was_seen_taken = false;

  [[nodiscard]] const void* load() const {
    if (was_ever_taken) Scheduler::step(was_seen_taken ? &is_taken : nullptr);
    was_seen_taken = is_taken;
    return value;
  }
  void store(const void* next, std::memory_order /*order*/) {
    Scheduler::step();
    value = next;
    is_taken = false;
  }
  bool compare_exchange_strong(const void* expected, const void* next) {
    Scheduler::step();
    if (value != expected) return false;
    value = next;
    is_taken = was_ever_taken = true;
    return true;
  }
};

template <bool is_steady>
struct SteppingClock {
  const Duration* time;

  [[nodiscard]] std::chrono::sys_time<Duration> now() const {
    Scheduler::step();
    return std::chrono::sys_time<Duration>{*time};
  }
};

}  // namespace sluice::testing::locked

template <class T>
struct sluice::detail::AtomicBeside<sluice::testing::locked::SteppingLock, T> {
  using type = testing::locked::SteppingAtomic<T>;
};

template <>
inline constexpr bool
    sluice::detail::is_thread_safe_clock<sluice::testing::locked::SteppingClock<false>> = true;

template <>
inline constexpr bool
    sluice::detail::counts_from_boot<sluice::testing::locked::SteppingClock<true>> = true;

namespace sluice::testing::locked {

struct SerialRun {
  std::vector<std::size_t> order;
  std::vector<Cost> answers;
};

/// On `NoLock`, which no call can bypass.
template <template <class> class World, class Call, class... Arguments>
std::vector<SerialRun> serial_runs(const std::vector<Call>& calls, Arguments... arguments) {
  std::vector<std::size_t> order(calls.size());
  std::generate(order.begin(), order.end(), [next = std::size_t{0}]() mutable { return next++; });
  std::vector<SerialRun> runs;
  do {
    World<NoLock> world{arguments...};
    std::vector<Cost> answers(calls.size());
    for (const std::size_t index : order) {
      answers[index] = static_cast<Cost>(world.make(calls[index]));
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

inline bool keeps_real_order(const std::vector<std::size_t>& order,
                             const std::vector<Span>& spans) {
  int latest_start = 0;
  return std::all_of(order.begin(), order.end(), [&](std::size_t index) {
    latest_start = std::max(latest_start, spans[index].start);
    return spans[index].end > latest_start;
  });
}

inline constexpr int any_preemptions = -1;

/// Calls 2t and 2t + 1 are thread t's. A `World<Lock>` has a limiter: `make(call)` returns its
/// answer, and `probe(answers)` adds some that show its final state. Returns how many schedules
/// there were.
template <template <class> class World, class Call, class... Arguments>
int expect_all_schedules_serial(const std::vector<Call>& calls, int preemptions,
                                Arguments... arguments) {
  const std::vector<SerialRun> runs = serial_runs<World>(calls, arguments...);
  Scheduler scheduler{preemptions};
  std::vector<std::size_t> choices;
  for (int schedules = 1;; ++schedules) {
    World<SteppingLock> world{arguments...};
    std::vector<Cost> answers(calls.size());
    std::vector<Span> spans(calls.size());
    int events = 0;
    std::vector<std::function<void()>> threads;
    for (std::size_t first = 0; first < calls.size(); first += 2) {
      threads.emplace_back([&, first] {
        for (std::size_t index = first; index < std::min(first + 2, calls.size()); ++index) {
          Scheduler::step();
          spans[index].start = ++events;
          answers[index] = static_cast<Cost>(world.make(calls[index]));
          spans[index].end = ++events;
        }
      });
    }
    const bool has_more = scheduler.run(threads, choices);
    world.probe(answers);
    const bool is_serial = std::any_of(runs.begin(), runs.end(), [&](const SerialRun& run) {
      return run.answers == answers && keeps_real_order(run.order, spans);
    });
    EXPECT_TRUE(is_serial) << "calls " << ::testing::PrintToString(calls) << ", schedule "
                           << schedules;
    if (!has_more || !is_serial) return schedules;
  }
}

/// Every pair of the calls up to `last`, against one other call.
template <template <class> class World, class Call, class... Arguments>
int expect_any_two_serial_against(Call other, Call last, int preemptions, Arguments... arguments) {
  const int kinds = static_cast<int>(last) + 1;
  int schedules = 0;
  for (int pair = 0; pair < kinds * kinds && !::testing::Test::HasFailure(); ++pair) {
    const std::vector calls{static_cast<Call>(pair / kinds), static_cast<Call>(pair % kinds),
                            other};
    schedules += expect_all_schedules_serial<World>(calls, preemptions, arguments...);
  }
  return schedules;
}

}  // namespace sluice::testing::locked
