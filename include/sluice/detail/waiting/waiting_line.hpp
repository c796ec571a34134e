#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

#include <sluice/clock/clock.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

template <class Key, class Hash, class C>
class WaitingLines;

/// One call that waits, by blocking or asynchronously.
template <class Key>
class Waiter {
 public:
  Waiter(Key key, Duration deadline, bool is_cancellable)
      : key_{std::move(key)}, deadline_{deadline}, is_cancellable_{is_cancellable} {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  virtual ~Waiter() = default;

  [[nodiscard]] const Key& key() const noexcept { return key_; }

  /// Once `enter` or `poll` has said that there is one. Throws what the limiter threw for it.
  [[nodiscard]] Decision answer() const {
    if (error_) std::rethrow_exception(error_);
    return answer_;
  }

 private:
  template <class, class, class>
  friend class WaitingLines;

  /// Asks the limiter, and is charged if it says yes. Any thread may call it.
  virtual Decision attempt() = 0;
  /// What `attempt` would answer.
  virtual Decision preview() = 0;
  /// Tells the waiter to `poll`. It is called under the lines' lock, so it only signals.
  virtual void notify() noexcept = 0;

  Key key_;
  Duration deadline_;
  bool is_cancellable_;
  bool is_queued_ = false;
  Duration due_ = Duration::min();  // at the head: when its next attempt can succeed
  Decision answer_;
  std::exception_ptr error_;
  typename std::list<Waiter*>::iterator place_{};
};

/// A line of waiters for each key, first come first served. It starts no thread and never sleeps.
///
/// Whichever thread finds that a head is due makes the attempts, for it and for those behind it,
/// under the one lock. So a waiter is either charged or cancelled, never both, and the outcome does
/// not depend on the order in which sleepers wake.
template <class Key, class Hash, class C>
class WaitingLines {
  using Line = std::list<Waiter<Key>*>;
  using Lines = std::unordered_map<Key, Line, Hash>;

 public:
  WaitingLines(C& clock, Hash hash, std::size_t max_waiters)
      : clock_{&clock}, max_waiters_{max_waiters}, lines_{0, std::move(hash)} {}

  [[nodiscard]] C& clock() const noexcept { return *clock_; }
  [[nodiscard]] Duration now() const { return read_clock(*clock_); }

  [[nodiscard]] std::size_t size() const {
    const std::lock_guard guard{mutex_};
    return size_;
  }

  /// False if the waiter has its answer at once. Otherwise it has to `poll`, and in the end
  /// `leave`. `is_free` says that its cost is 0 or invalid, which no line needs to order.
  bool enter(Waiter<Key>& waiter, bool is_free) {
    std::unique_lock guard{mutex_};
    const std::uint64_t wakes_before = wakes_;
    const bool is_first = is_free || !lines_.contains(waiter.key_);
    if (is_first) {
      guard.unlock();
      if (try_admit(waiter)) return false;
      guard.lock();
    }
    // A wake that came while the lock was free has missed this waiter.
    const bool is_denial_fresh = is_first && wakes_ == wakes_before;
    if (const auto line = lines_.find(waiter.key_); line != lines_.end()) serve(line);
    const auto line = lines_.find(waiter.key_);
    if (line != lines_.end() ? is_turned_away(waiter, line->second)
                             : is_alone_and_done(waiter, is_denial_fresh)) {
      return false;
    }
    Line place{&waiter};
    Line& target = lines_[waiter.key_];
    waiter.place_ = place.begin();
    target.splice(target.end(), place);
    waiter.is_queued_ = true;
    ++size_;
    return true;
  }

  /// The clock reading at which to poll again unless notified sooner; none once it has its answer.
  std::optional<Duration> poll(Waiter<Key>& waiter) {
    const std::lock_guard guard{mutex_};
    return next_poll(waiter);
  }

  /// For a waiter that can outlive the clock: hands the clock and that reading to `set_alarm`,
  /// while `cancel_all` is held off. False once it has its answer.
  template <std::invocable<C&, Duration> SetAlarm>
  bool poll(Waiter<Key>& waiter, SetAlarm set_alarm) {
    const std::lock_guard guard{mutex_};
    const std::optional<Duration> due = next_poll(waiter);
    if (due) set_alarm(*clock_, *due);
    return due.has_value();
  }

  /// Answers with `Reason::cancelled`, unless it has an answer already.
  void cancel(Waiter<Key>& waiter) noexcept {
    const std::lock_guard guard{mutex_};
    if (waiter.is_queued_) dismiss(waiter, Reason::cancelled);
  }

  /// After it, no waiter that has entered uses the limiter or its clock again.
  void cancel_all() noexcept {
    const std::lock_guard guard{mutex_};
    while (!lines_.empty()) {
      dismiss(*lines_.begin()->second.back(), Reason::cancelled);
    }
  }

  /// The answer to a call that was cancelled before it came.
  static void cancel_before_entry(Waiter<Key>& waiter) {
    waiter.answer_ = denied(waiter.preview(), Reason::cancelled);
  }

  /// For a waiter that is about to be destroyed. After it, `notify` is not called.
  void leave(Waiter<Key>& waiter) noexcept {
    const std::lock_guard guard{mutex_};
    if (waiter.is_queued_) remove(waiter, lines_.find(waiter.key_));
  }

  /// The key's quota has changed, so its head tries again.
  void wake(const Key& key) {
    const std::lock_guard guard{mutex_};
    ++wakes_;
    if (const auto line = lines_.find(key); line != lines_.end()) rouse(line->second);
  }

  void wake_all() {
    const std::lock_guard guard{mutex_};
    ++wakes_;
    for (auto& line : lines_) {
      rouse(line.second);
    }
  }

 private:
  static Decision denied(Decision decision, Reason reason) noexcept {
    decision.allowed = false;
    decision.reason = reason;
    return decision;
  }

  /// Runs a step that says whether `waiter` has its answer. The thread may be another waiter's, so
  /// an exception is kept as the answer.
  template <class Step>
  static bool on_behalf_of([[maybe_unused]] Waiter<Key>& waiter, Step step) noexcept {
#ifdef __cpp_exceptions
    try {
      return step();
    } catch (...) {
      waiter.error_ = std::current_exception();
      return true;
    }
#else
    return step();
#endif
  }

  std::optional<Duration> next_poll(Waiter<Key>& waiter) {
    if (!waiter.is_queued_) return std::nullopt;
    const Duration present = now();
    serve(lines_.find(waiter.key_));
    if (!waiter.is_queued_) return std::nullopt;
    if (&waiter == lines_.find(waiter.key_)->second.front()) return waiter.due_;
    if (present < waiter.deadline_ || waiter.deadline_ == never) return waiter.deadline_;
    dismiss(waiter, Reason::timed_out);
    return std::nullopt;
  }

  /// Takes a waiter out of its line, uncharged.
  void dismiss(Waiter<Key>& waiter, Reason reason) noexcept {
    const auto line = lines_.find(waiter.key_);
    on_behalf_of(waiter, [&] {
      waiter.answer_ = behind(*line->second.front(), waiter.preview(), reason);
      return true;
    });
    remove(waiter, line);
    waiter.notify();
  }

  /// Nobody gets a turn before the head.
  Decision behind(const Waiter<Key>& head, Decision own, Reason reason) const {
    own.retry_after =
        std::max(std::max(own.retry_after, Duration{}), saturating_subtract(head.due_, now()));
    return denied(own, reason);
  }

  static void rouse(Line& line) noexcept {
    line.front()->due_ = Duration::min();
    line.front()->notify();
  }

  /// One attempt. True if that has settled the answer. The clock is read first, so that a waiter
  /// can only wake too early, which costs another attempt.
  bool try_admit(Waiter<Key>& waiter) {
    const Duration before = now();
    waiter.answer_ = waiter.attempt();
    waiter.due_ = saturating_add(before, std::max(waiter.answer_.retry_after, Duration{1}));
    if (!waiter.answer_.can_retry()) return true;
    if (waiter.due_ <= waiter.deadline_) return false;
    waiter.answer_.reason = Reason::timed_out;
    return true;
  }

  bool is_alone_and_done(Waiter<Key>& waiter, bool is_denial_fresh) {
    if (!is_denial_fresh && try_admit(waiter)) return true;
    if (max_waiters_ == 0) waiter.answer_.reason = Reason::queue_full;
    return max_waiters_ == 0;
  }

  bool is_turned_away(Waiter<Key>& waiter, const Line& line) {
    const Waiter<Key>& head = *line.front();
    const Duration before = now();
    const Decision own = waiter.answer_ = waiter.preview();
    // The wait of a head that may be cancelled is not known to hold up anyone.
    const Duration due = std::max(saturating_add(before, own.retry_after),
                                  head.is_cancellable_ ? before : head.due_);
    if (own.retry_after == never) return true;
    if (due <= waiter.deadline_ && line.size() < max_waiters_) return false;
    waiter.answer_ =
        behind(head, own, due > waiter.deadline_ ? Reason::timed_out : Reason::queue_full);
    return true;
  }

  /// Answers heads for as long as they are due and can be answered.
  void serve(typename Lines::iterator line) {
    for (;;) {
      Waiter<Key>& head = *line->second.front();
      if (!on_behalf_of(head, [&] { return now() >= head.due_ && try_admit(head); })) return;
      const bool is_last = line->second.size() == 1;
      remove(head, line);
      head.notify();
      if (is_last) return;
    }
  }

  void remove(Waiter<Key>& waiter, typename Lines::iterator line) noexcept {
    const bool was_head = waiter.place_ == line->second.begin();
    line->second.erase(waiter.place_);
    waiter.is_queued_ = false;
    --size_;
    if (line->second.empty()) {
      lines_.erase(line);
    } else if (was_head) {
      rouse(line->second);
    }
  }

  C* clock_;
  std::size_t max_waiters_;
  mutable std::mutex mutex_;
  Lines lines_;
  std::size_t size_ = 0;
  std::uint64_t wakes_ = 0;
};

}  // namespace sluice::detail
