#pragma once

#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/atomic_cell.hpp>
#include <sluice/detail/clock_pairing.hpp>
#include <sluice/detail/compiler.hpp>
#include <sluice/detail/decide.hpp>
#include <sluice/detail/locked_cell.hpp>
#include <sluice/detail/saturate.hpp>
#include <sluice/lock/lock.hpp>
#include <sluice/lock/mutex.hpp>
#include <sluice/rate.hpp>
#include <sluice/units.hpp>

namespace sluice {
namespace detail {

template <class A, class L>
struct CellOf {
  using type = LockedCell<A, L>;
};

template <class A, LockFree L>
struct CellOf<A, L> {
  using type = AtomicCell<A, typename L::Word>;
};

}  // namespace detail

/// One limit. The algorithm, the clock and the lock are independent choices. Unless the lock is
/// `NoLock`, any thread may make any call at any time.
template <LimitAlgorithm A = RingWindow, TimeSource C = SteadyClock, LockPolicy L = Mutex>
class RateLimiter {
  /// Without a lock to fail or a log to grow, only the clock could throw.
  static constexpr bool never_throws = detail::LockFree<L> && detail::NeverThrowingClock<C>;

 public:
  constexpr explicit RateLimiter(const A& algorithm) requires std::default_initializable<C>
      : RateLimiter{algorithm, C{}} {}

  constexpr RateLimiter(const A& algorithm, C clock)
      : clock_{std::move(clock)}, cell_{detail::paired_with<C>(algorithm)} {}

  RateLimiter(const RateLimiter&) = delete;
  RateLimiter& operator=(const RateLimiter&) = delete;
  ~RateLimiter() = default;

  /// Charges 1 if it fits.
  [[nodiscard]] bool allow() noexcept(never_throws) { return allow_n(1); }

  /// Charges all of `cost` or nothing. The fast path: it computes only the verdict.
  template <WholeNumber N>
  [[nodiscard]] SLUICE_INLINE bool allow_n(N cost) noexcept(never_throws) {
    const Cost n = detail::to_cost(cost);
    if (n <= 0) return n == 0;
    return cell_.update(clock_, detail::Admit{n});
  }

  /// As `allow_n`, and says why, what is left, and when to retry.
  template <WholeNumber N = Cost>
  SLUICE_INLINE Decision try_acquire(N cost = 1) noexcept(never_throws) {
    const Cost n = detail::to_cost(cost);
    return n > 0 ? acquire(n) : peek(n);
  }

  /// The `allowed` and `retry_after` that `try_acquire` would give. It charges nothing, so the
  /// other fields show the state as it is.
  template <WholeNumber N = Cost>
  Decision peek(N cost = 1) const noexcept(never_throws) {
    Decision decision;
    cell_.inspect(clock_, detail::Preview{decision, detail::to_cost(cost)});
    return decision;
  }

  /// The largest cost that would be admitted now.
  [[nodiscard]] Cost remaining() const noexcept(never_throws) { return peek(0).remaining; }

  /// The cost that counts now.
  [[nodiscard]] Cost used() const noexcept(never_throws) {
    Cost usage = 0;
    cell_.inspect(clock_, detail::ReadUsage{usage});
    return usage;
  }

  /// The admissions that count now, oldest first: an audit trail.
  [[nodiscard]] std::vector<SlidingLog::Entry> entries()
      const requires std::same_as<A, SlidingLog> && detail::Lockable<L> {
    return cell_.inspect(clock_, [](const A& log, const auto& state, Duration now) {
      return log.entries(state, now);
    });
  }

  /// Back to fresh.
  void reset() noexcept(never_throws) { cell_.reset(); }

  [[nodiscard]] A algorithm() const { return cell_.algorithm(); }
  [[nodiscard]] constexpr const C& clock() const noexcept { return clock_; }

  /// The memory that the state takes now, on the heap too.
  [[nodiscard]] std::size_t state_bytes() const { return cell_.state_bytes(); }

 private:
  SLUICE_INLINE Decision acquire(Cost cost) {
    Decision decision;
    cell_.update(clock_, detail::Acquire{decision, cost});
    return decision;
  }

  SLUICE_NO_UNIQUE_ADDRESS mutable C clock_;
  typename detail::CellOf<A, L>::type cell_;
};

RateLimiter(Rate)->RateLimiter<>;

template <TimeSource C>
RateLimiter(Rate, C) -> RateLimiter<RingWindow, C>;

}  // namespace sluice
