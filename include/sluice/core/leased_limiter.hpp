#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/base/backoff.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/core/detail/clock_pairing.hpp>
#include <sluice/core/detail/constinit_check.hpp>
#include <sluice/core/detail/outcome.hpp>
#include <sluice/core/leased/lease.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/slips.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

struct LeasedLimiterOptions {
  /// The most quota that all leases may hold together. 0 is exact. By default 1% of the limit, or
  /// of a bucket's burst if that is less.
  std::optional<Cost> slack{};
};

/// One very hot limit on many cores. Each thread spends a small batch that it took from the shared
/// limit, so threads seldom meet. That costs exactness, by at most `slack()`:
///
/// - Any span of time admits at most `slack()` more than the algorithm alone could.
/// - A call is denied only when the shared limit and all leases together cannot cover it, so a
///   thread that idles or exits withholds nothing.
/// - A lease lapses after one window. Each window loses at most `slack()` that way.
///
/// The leases belong to the limiter, not to the threads, so either may end first.
template <LimitAlgorithm A = SlidingWindow, TimeSource C = detail::DefaultClock<A>>
class LeasedLimiter {
 public:
  using Algorithm = A;
  using Clock = C;
  using Options = LeasedLimiterOptions;

  constexpr explicit LeasedLimiter(
      const A& rule, const Options& options = {}) requires std::default_initializable<C>
      : LeasedLimiter{detail::refuse_constinit(rule), options, C{}} {}

  template <std::same_as<C> SameClock>  // a template, so that `{}` means the options
  LeasedLimiter(const A& rule, SameClock clock) : LeasedLimiter{rule, {}, std::move(clock)} {}

  constexpr LeasedLimiter(const A& rule, const Options& options, C clock)
      : clock_{std::move(clock)},
        rule_{detail::paired_with<C>(detail::refuse_constinit(rule))},
        leases_(std::bit_ceil(2 * std::max(std::thread::hardware_concurrency(), 1U))) {
    const Cost slack = options.slack.value_or(default_slack(rule));
    detail::Range<Cost>{"the slack", 0, rule.capacity()}.require(slack);
    batch_ = std::min(slack / lease_count(), largest_batch);
    recalled_.reserve(leases_.size());
    detail::prepare(rule_, state_);
  }

  /// Only compile errors that say what to do.
  LeasedLimiter(const A& rule, detail::OtherClock<C> mistake);
  LeasedLimiter(const A& rule, const Options& options, detail::OtherClock<C> mistake);
  template <class Window = Duration>
  explicit LeasedLimiter(detail::BareLimit mistake, Window = {},
                         const Options& = {}) requires std::convertible_to<Rate, A>;

  LeasedLimiter(const LeasedLimiter&) = delete;  // use a reference or a std::unique_ptr
  LeasedLimiter& operator=(const LeasedLimiter&) = delete;
  ~LeasedLimiter() = default;

  /// Charges 1 if it fits.
  [[nodiscard]] bool allow() { return allow_n(1); }

  /// Charges all of `cost` or nothing.
  template <WholeNumber N>
  [[nodiscard]] SLUICE_INLINE bool allow_n(N cost) {
    const Cost n = detail::to_cost(cost);
    if (n <= 0) return n == 0;
    const Duration now = detail::read_clock(clock_);
    detail::Lease& lease = leases_[detail::Lane::current() & lane_mask_];
    if (lease.spend(n, life_, now)) [[likely]] {
      return true;
    }
    // Relaxed: each value stands alone, and an old one only sends the call to the lock.
    return (now >= spent_until_.load(std::memory_order_relaxed) || is_set_back(now)) &&
           draw(lease, n);
  }

  /// The most that the leases hold together: at most what the options asked for.
  [[nodiscard]] Cost slack() const noexcept { return batch_ * lease_count(); }

  [[nodiscard]] A rule() const { return rule_; }
  [[nodiscard]] C& clock() const noexcept { return clock_; }

 private:
  /// Larger batches are no faster.
  static constexpr Cost largest_batch = 4096;

  struct Recalled {
    detail::Lease* lease;
    Cost left;
  };

  /// A window may lose the slack, so it must be small beside what a window refills.
  static Cost default_slack(const A& rule) {
    Cost quota = rule.capacity();
    if constexpr (requires { rule.rate().limit(); }) {
      quota = std::min(quota, rule.rate().limit());
    }
    return quota / 100;
  }

  [[nodiscard]] Cost lease_count() const noexcept { return static_cast<Cost>(leases_.size()); }

  [[nodiscard]] bool is_set_back(Duration now) const noexcept {
    return detail::can_step_back<C> &&
           detail::is_set_back(latest_reading_.load(std::memory_order_relaxed), now);
  }

  /// Pays with what is left of the caller's lease, and the shared limit, and if need be all leases.
  SLUICE_NOINLINE bool draw(detail::Lease& own, Cost cost) {
    if (cost > rule_.capacity()) return false;
    const std::lock_guard guard{mutex_};
    const Duration now = detail::read_clock(clock_);
    if (is_set_back(now)) {
      detail::move_back(rule_, state_, latest_reading_.exchange(now), now);
      spent_until_.store(Duration::min(), std::memory_order_relaxed);
    }
    const Cost room = detail::remaining(rule_, state_, now);
    recalled_.clear();
    Cost held = recall(own, now);
    for (std::size_t index = 0; index < leases_.size() && held + room < cost; ++index) {
      held += recall(leases_[index], now);
    }
    if (held + room == 0) {
      const Duration wait = rule_.wait(state_, now, 1);
      spent_until_.store(detail::saturating_add(now, wait), std::memory_order_relaxed);
    }
    const bool fits = held + room >= cost;
    restore_all_but(fits ? cost : 0);
    if (!fits || held >= cost) return fits;

    // Batches shrink as the quota runs out, so that few have to be recalled.
    const Cost owed = cost - held;
    const Cost batch = std::min(batch_, (room - owed) / lease_count());
    if (!rule_.try_charge(state_, now, owed + batch)) return false;
    own.grant(batch, now);
    latest_reading_.store(std::max(latest_reading_.load(), now), std::memory_order_relaxed);
    // The clock may step back to before it. Every call reads this line, so it is seldom written.
    if (spent_until_.load(std::memory_order_relaxed) != Duration::min()) {
      spent_until_.store(Duration::min(), std::memory_order_relaxed);
    }
    return true;
  }

  Cost recall(detail::Lease& lease, Duration now) {
    const Cost left = lease.recall(life_, now);
    if (left > 0) recalled_.push_back({&lease, left});
    return left;
  }

  void restore_all_but(Cost spent) noexcept {
    for (const Recalled& each : recalled_) {
      const Cost taken = std::min(spent, each.left);
      each.lease->restore(each.left - taken);
      spent -= taken;
    }
  }

  SLUICE_NO_UNIQUE_ADDRESS mutable C clock_;
  A rule_;
  std::vector<detail::Lease> leases_;
  std::size_t lane_mask_ = leases_.size() - 1;
  Duration life_ = rule_.window();
  Cost batch_ = 0;
  /// Until then nothing at all is left, so denials need no lock.
  std::atomic<Duration> spent_until_{Duration::min()};

  alignas(detail::cache_line) std::mutex mutex_;
  typename A::State state_{};
  /// What the clock read at the state's last charge. Written only under the mutex.
  std::atomic<Duration> latest_reading_{Duration::min()};
  std::vector<Recalled> recalled_;
};

LeasedLimiter(Rate)->LeasedLimiter<>;
LeasedLimiter(Rate, LeasedLimiterOptions)->LeasedLimiter<>;

template <LimitAlgorithm A, TimeSource C>
LeasedLimiter(A, C) -> LeasedLimiter<A, C>;

template <TimeSource C>
LeasedLimiter(Rate, C) -> LeasedLimiter<SlidingWindow, C>;

template <TimeSource C>
LeasedLimiter(Rate, LeasedLimiterOptions, C) -> LeasedLimiter<SlidingWindow, C>;

}  // namespace sluice
