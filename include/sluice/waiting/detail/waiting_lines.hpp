#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <mutex>
#include <optional>
#include <utility>

#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>
#include <sluice/waiting/detail/waiter.hpp>

namespace sluice::detail {

/// A line of waiters for each key, by priority and then by arrival. Only the first waiter of a
/// line, its head, makes attempts. The lines start no thread: each waiter calls `poll`, and sleeps
/// as told.
///
/// A waiter is charged or cancelled, never both:
/// - A limiter in this process is asked under the lock, by whichever thread finds that a head is
///   due. So the outcome does not depend on the order in which sleepers wake.
/// - A remote limiter is asked by the head itself, with the lock released. A cancellation that
///   comes meanwhile takes effect only if the reply is a denial. A waiter that must not block
///   sleeps during its round trip, and collects the reply in a later `poll`.
///
/// Heads that find the table of keys full all wait for the same event. They also join one queue for
/// room, in which only the first retries, so that a free place does not wake them all.
///
/// Lines are stored by hash and a waiter points to its line, so leaving runs none of the key's
/// code.
template <class Key>
class WaitingLines {
  using Guard = std::unique_lock<std::mutex>;
  using Queue = typename Waiter<Key>::Queue;
  using Line = typename Waiter<Key>::Lines::iterator;
  using RoundTrip = typename Waiter<Key>::RoundTrip;

 public:
  WaitingLines(const AnyClock& clock, std::size_t max_waiters)
      : clock_{&clock}, max_waiters_{max_waiters} {}

  [[nodiscard]] Duration now() const { return clock_->now().time_since_epoch(); }

  [[nodiscard]] std::size_t size() const {
    const Guard guard{mutex_};
    return size_;
  }

  /// False if the waiter has its answer at once. Otherwise it has to `poll`, and in the end
  /// `leave`. A cost that needs no quota, being 0 or invalid, does not wait for its turn.
  bool enter(Waiter<Key>& waiter, bool needs_quota) {
    Guard guard{mutex_};
    waiter.is_attempt_ =
        !needs_quota || !has_waiters(waiter.hash_, waiter.key_, waiter.terms_.priority, guard);
    waiter.wakes_before_entry_ = wakes_;
    guard.unlock();

    waiter.asked_at_ = now();
    const std::optional<Decision> reply = waiter.ask();
    if (reply && waiter.record_reply(*reply)) return false;

    guard.lock();
    if (reply) return line_up(waiter);
    waiter.round_trip_ = RoundTrip::awaiting_reply;
    return true;
  }

  /// Makes the attempts that are due. Returns how to sleep until the next poll, or nothing once the
  /// waiter has its answer.
  std::optional<SleepPlan> poll(Waiter<Key>& waiter) {
    Guard guard{mutex_};
    if (!waiter.line_ && waiter.round_trip_ == RoundTrip::awaiting_reply) {
      if (!collect_outside_line(waiter)) return SleepPlan{};
    }
    if (!waiter.line_) return std::nullopt;
    const Duration present = now();
    if (!clock_->is_remote()) {
      serve_line(*waiter.line_, guard);
    } else if (is_head(waiter) || waiter.round_trip_ == RoundTrip::awaiting_reply) {
      serve_head(waiter, guard);  // A head that was overtaken still collects its reply.
    }
    if (!waiter.line_) return std::nullopt;
    if (waiter.round_trip_ == RoundTrip::awaiting_reply) return SleepPlan{};
    if (is_head(waiter)) return clock_->plan_sleep(waiter.next_attempt_, waiter);
    if (present < waiter.terms_.deadline || waiter.terms_.deadline == never) {
      return clock_->plan_sleep(waiter.terms_.deadline, waiter);
    }
    dismiss(waiter, Reason::timed_out);
    return std::nullopt;
  }

  /// Answers with `Reason::cancelled`, unless the waiter has an answer already.
  void cancel(Waiter<Key>& waiter) noexcept {
    const Guard guard{mutex_};
    if (waiter.line_ || waiter.round_trip_ != RoundTrip::none) dismiss(waiter, Reason::cancelled);
  }

  /// After it, no waiter that has entered uses the limiter or its clock again.
  void cancel_all() noexcept {
    Guard guard{mutex_};
    is_closed_ = true;
    while (!lines_.empty()) {
      Waiter<Key>& last = *lines_.begin()->second.back();
      dismiss(last, Reason::cancelled);
      if (last.round_trip_ == RoundTrip::awaiting_reply) {
        remove(
            last);  // It still collects its reply, on an executor that this thread may be running.
      } else if (last.round_trip_ == RoundTrip::calling) {
        round_trip_ended_.wait(guard);
      }
    }
  }

  /// For a waiter that is about to be destroyed. After it, the lines do not wake it.
  void leave(Waiter<Key>& waiter) noexcept {
    const Guard guard{mutex_};
    if (waiter.line_) remove(waiter);
  }

  /// The quota of the key with this hash has changed, which may also have freed its place.
  void wake(std::size_t hash) noexcept {
    const Guard guard{mutex_};
    ++wakes_;
    for (auto [line, end] = lines_.equal_range(hash); line != end; ++line) {
      line->second.front()->retry_now();
    }
    if (!room_queue_.empty()) room_queue_.front()->retry_now();
  }

  /// A place may have come free in the table of a limiter in this process. This thread makes the
  /// attempt of the first waiter for room, whose own thread would lose the place to a busy key.
  void offer_room() noexcept {
    Guard guard{mutex_};
    if (room_queue_.empty()) return;
    Waiter<Key>& first = *room_queue_.front();
    first.retry_now();
    serve_head(first, guard);
  }

  void wake_all() noexcept {
    const Guard guard{mutex_};
    ++wakes_;
    for (auto& line : lines_) {
      line.second.front()->retry_now();
    }
  }

  /// Whether a call on this key would go before a waiter of at least this priority.
  template <class KeyView>
  [[nodiscard]] bool has_waiters(std::size_t hash, const KeyView& key, Priority priority) {
    Guard guard{mutex_};
    return has_waiters(hash, key, priority, guard);
  }

  /// Runs `step` under the lock if nobody waits. It counts as a wake, so a newcomer that was denied
  /// before it, and is not yet in a line, asks again.
  template <class Step>
  void if_empty(Step step) noexcept {
    const Guard guard{mutex_};
    if (size_ != 0) return;
    ++wakes_;
    step();
  }

 private:
  static Waiter<Key>& head_of(Line line) noexcept { return *line->second.front(); }
  static bool is_head(const Waiter<Key>& waiter) noexcept {
    return &head_of(*waiter.line_) == &waiter;
  }

  template <class KeyView>
  Line find_line(std::size_t hash, const KeyView& key) {
    for (auto [line, end] = lines_.equal_range(hash); line != end; ++line) {
      if (head_of(line).key_ == key) return line;
    }
    return lines_.end();
  }

  /// Waiters that are due, but whose threads have not run yet, are served first and do not count.
  template <class KeyView>
  bool has_waiters(std::size_t hash, const KeyView& key, Priority priority, Guard& guard) {
    const Line line = find_line(hash, key);
    if (line == lines_.end()) return false;
    return clock_->is_remote() ? head_of(line).terms_.priority >= priority
                               : serve_line(line, guard, priority);
  }

  /// Puts a newcomer that has had its first reply in its line. False if it is turned away.
  bool line_up(Waiter<Key>& waiter) {
    const Line line = find_line(waiter.hash_, waiter.key_);
    Waiter<Key>* const displaced = line != lines_.end() ? one_to_displace(line, waiter) : nullptr;
    if (turn_away(waiter, line, displaced != nullptr)) return false;
    join(waiter, line);
    if (displaced != nullptr) dismiss(*displaced, Reason::queue_full);
    // A wake that came while the lock was released has missed this waiter, so it has to ask again.
    const bool is_denial_current = waiter.is_attempt_ && wakes_ == waiter.wakes_before_entry_;
    if (is_head(waiter) && is_denial_current) {
      finish_if(waiter, [&] {
        schedule_retry(waiter);  // may fail to allocate
        return false;
      });
    }
    return true;
  }

  /// Collects the reply of a newcomer, or of a head that `cancel_all` has removed. False while it
  /// is on its way. This uses neither the limiter nor its clock, which may be gone.
  bool collect_outside_line(Waiter<Key>& waiter) {
    const std::optional<Decision> reply = waiter.ask();
    if (!reply) return false;
    waiter.round_trip_ = RoundTrip::none;
    if (is_closed_) waiter.dismissal_ = Reason::cancelled;
    if (!waiter.record_reply(*reply)) line_up(waiter);
    return true;
  }

  /// In a full line, the newest waiter of the lowest priority, if that is below the newcomer's.
  Waiter<Key>* one_to_displace(Line line, const Waiter<Key>& newcomer) const noexcept {
    const Queue& queue = line->second;
    if (queue.size() < max_waiters_) return nullptr;
    const auto last = std::find_if(queue.rbegin(), queue.rend(),
                                   [](const Waiter<Key>* each) { return !each->dismissal_; });
    return last != queue.rend() && (*last)->terms_.priority < newcomer.terms_.priority ? *last
                                                                                       : nullptr;
  }

  /// Denies a newcomer if its line is full, or if its turn cannot come by its deadline.
  bool turn_away(Waiter<Key>& newcomer, Line line, bool can_displace) {
    if (line == lines_.end()) {
      if (max_waiters_ == 0) newcomer.deny(Reason::queue_full);
      return max_waiters_ == 0;
    }
    const Duration present = newcomer.asked_at_;
    const bool goes_first = head_of(line).terms_.priority < newcomer.terms_.priority;
    const Waiter<Key>& head = goes_first ? newcomer : head_of(line);
    const Duration turn =
        std::max(newcomer.retry_at_, head.terms_.may_leave_early ? present : head.retry_at_);
    const bool is_in_time = turn <= newcomer.terms_.deadline;
    if (is_in_time && (can_displace || line->second.size() < max_waiters_)) return false;
    newcomer.deny_behind(head, is_in_time ? Reason::queue_full : newcomer.reason_for_giving_up(),
                         present);
    return true;
  }

  /// Both allocations come before any change, so a failure leaves no empty line behind.
  void join(Waiter<Key>& waiter, Line line) {
    Queue place{&waiter};
    if (line == lines_.end()) line = lines_.emplace(waiter.hash_, Queue{});
    Queue& queue = line->second;
    const auto before = first_lower(queue, waiter.terms_.priority);
    if (before == queue.begin() && !queue.empty()) pass_place_for_room(*queue.front(), waiter);
    waiter.place_in_line_ = place.begin();
    queue.splice(before, place);
    waiter.line_ = line;
    ++size_;
  }

  /// It searches from both ends, so a long run of one priority costs little.
  static typename Queue::iterator first_lower(Queue& queue, Priority priority) noexcept {
    auto front = queue.begin();
    for (auto back = queue.end(); front != back; ++front, --back) {
      if ((*std::prev(back))->terms_.priority >= priority) return back;
      if ((*front)->terms_.priority < priority) break;
    }
    return front;
  }

  /// Answers heads of at least this priority, for as long as they are due and can be answered. True
  /// if such a waiter is left.
  bool serve_line(Line line, Guard& guard, Priority least = Priority::low) noexcept {
    for (std::size_t left = line->second.size(); left > 0; --left) {
      if (head_of(line).terms_.priority < least) return false;
      if (!serve_head(head_of(line), guard)) return true;
    }
    return false;
  }

  /// Makes the head's attempt if it is due. True if that has ended its wait.
  bool serve_head(Waiter<Key>& head, Guard& guard) noexcept {
    return finish_if(head, [&] {
      if (head.round_trip_ == RoundTrip::none) {
        const Duration present = now();
        if (present < head.next_attempt_) return false;
        head.next_attempt_ = never;
        head.asked_at_ = present;
        head.is_attempt_ = true;
      }
      const std::optional<Decision> reply =
          clock_->is_remote() ? round_trip(head, guard) : head.attempt();
      if (!reply) {
        head.round_trip_ = RoundTrip::awaiting_reply;
        return false;
      }
      const bool is_answered = head.record_reply(*reply);
      // A wake during the round trip may have come too late for the reply, so it still stands.
      const bool is_denial_current = head.next_attempt_ == never;
      if (!is_answered && is_denial_current) schedule_retry(head);
      return is_answered;
    });
  }

  /// Asks with the lock released. The head keeps its place until the lock is back.
  std::optional<Decision> round_trip(Waiter<Key>& head, Guard& guard) {
    struct Relock {
      ~Relock() {
        guard.lock();
        head.round_trip_ = RoundTrip::none;
        ended.notify_all();
      }
      Waiter<Key>& head;
      Guard& guard;
      std::condition_variable& ended;
    };
    head.round_trip_ = RoundTrip::calling;
    guard.unlock();
    const Relock relock{head, guard, round_trip_ended_};
    return head.ask();
  }

  /// Sets the time of a denied head's next attempt. Behind others in the queue for room, it tries
  /// only when it becomes the first, or at its deadline.
  void schedule_retry(Waiter<Key>& head) {
    if (head.answer_.reason != Reason::table_full || !is_head(head)) {
      leave_room_queue(head);
    } else if (!head.place_in_room_queue_) {
      head.place_in_room_queue_ = room_queue_.insert(room_queue_.end(), &head);
    }
    const bool is_behind_others = head.place_in_room_queue_ && room_queue_.front() != &head;
    head.next_attempt_ =
        is_behind_others || head.retries_only_when_woken_ ? head.terms_.deadline : head.retry_at_;
  }

  /// Ends a wait uncharged. A remote limiter is not asked for the denial's figures: those of its
  /// last answer serve.
  void dismiss(Waiter<Key>& waiter, Reason reason) noexcept {
    if (waiter.round_trip_ != RoundTrip::none) {
      waiter.dismissal_ = reason;
      return;
    }
    finish_if(waiter, [&] {
      const Duration present = now();
      if (!clock_->is_remote()) waiter.record(waiter.preview(), present);
      waiter.deny_behind(head_of(*waiter.line_), reason, present);
      return true;
    });
  }

  /// Ends the wait if `step` returns true or throws, and returns whether it did.
  template <class Step>
  bool finish_if(Waiter<Key>& waiter, Step step) noexcept {
    if (!waiter.capture_exception(step)) return false;
    remove(waiter);
    waiter.wake();
    return true;
  }

  void remove(Waiter<Key>& waiter) noexcept {
    const Line line = *waiter.line_;
    const auto next = std::next(waiter.place_in_line_);
    if (!waiter.answer_.allowed && next != line->second.end()) pass_place_for_room(waiter, **next);
    leave_room_queue(waiter);
    erase_and_pass_turn(line->second, waiter.place_in_line_);
    if (line->second.empty()) lines_.erase(line);
    waiter.line_.reset();
    --size_;
  }

  /// A place in the queue for room is the key's, whoever heads its line.
  static void pass_place_for_room(Waiter<Key>& from, Waiter<Key>& to) noexcept {
    if (!from.place_in_room_queue_) return;
    **from.place_in_room_queue_ = &to;
    to.place_in_room_queue_ = std::exchange(from.place_in_room_queue_, std::nullopt);
  }

  void leave_room_queue(Waiter<Key>& waiter) noexcept {
    if (waiter.place_in_room_queue_) erase_and_pass_turn(room_queue_, *waiter.place_in_room_queue_);
    waiter.place_in_room_queue_.reset();
  }

  static void erase_and_pass_turn(Queue& queue, typename Queue::iterator place) noexcept {
    const bool was_first = place == queue.begin();
    queue.erase(place);
    if (was_first && !queue.empty()) queue.front()->retry_now();
  }

  const AnyClock* clock_;
  std::size_t max_waiters_;
  mutable std::mutex mutex_;
  std::condition_variable round_trip_ended_;
  typename Waiter<Key>::Lines lines_;
  Queue room_queue_;
  std::size_t size_ = 0;
  std::uint64_t wakes_ = 0;
  bool is_closed_ = false;
};

}  // namespace sluice::detail
