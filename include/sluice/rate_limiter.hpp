#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/account.hpp>
#include <sluice/detail/operation/needs.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/detail/store/atomic/atomic_store.hpp>
#include <sluice/detail/store/clock_pairing.hpp>
#include <sluice/detail/store/locked/locked_store.hpp>
#include <sluice/detail/store/open_permit.hpp>
#include <sluice/lock/lock.hpp>
#include <sluice/lock/mutex.hpp>
#include <sluice/permit.hpp>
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
  using Cell = typename detail::CellOf<A, L>::type;

  /// Without a lock to fail or a log to grow, only the clock could throw.
  static constexpr bool never_throws = detail::LockFree<L> && detail::NeverThrowingClock<C>;

 public:
  using Algorithm = A;
  using Clock = C;
  using Lock = L;

  constexpr explicit RateLimiter(const A& rule) requires std::default_initializable<C>
      : RateLimiter{rule, C{}} {}

  constexpr RateLimiter(const A& rule, C clock)
      : clock_{std::move(clock)}, cell_{detail::paired_with<C>(rule)} {}

  /// Only a compile error that says what to do.
  RateLimiter(const A& rule, detail::OtherClock<C> mistake);

  RateLimiter(const RateLimiter&) = delete;
  RateLimiter& operator=(const RateLimiter&) = delete;
  ~RateLimiter() = default;

  /// Charges 1 if it fits.
  [[nodiscard]] bool allow() noexcept(never_throws) { return allow_n(1); }

  /// Charges all of `cost` or nothing. The fast path: it computes only the verdict.
  template <CostFor<A> N = CostOf<A>>
  [[nodiscard]] SLUICE_INLINE bool allow_n(N cost) noexcept(never_throws) {
    const detail::AmountOf<N> amount = detail::to_amount(cost);
    if (detail::sign_of(amount) <= 0) return detail::sign_of(amount) == 0;
    return cell_.update(clock_, detail::Admit<detail::AmountOf<N>>{amount});
  }

  /// As `allow_n`, and says why, what is left, and when to retry.
  template <CostFor<A> N = CostOf<A>>
  SLUICE_INLINE Decision try_acquire(N cost) noexcept(never_throws) {
    const detail::AmountOf<N> amount = detail::to_amount(cost);
    return detail::sign_of(amount) > 0 ? acquire(amount) : peek(amount);
  }

  SLUICE_INLINE Decision try_acquire() noexcept(never_throws) { return try_acquire(1); }

  /// Charges as much of `cost` as fits now, and returns that.
  template <WholeNumber N>
  [[nodiscard]] Cost try_acquire_up_to(N cost) noexcept(never_throws) {
    Cost granted = 0;
    cell_.update(clock_, detail::AcquireUpTo{granted, detail::to_cost(cost)});
    return granted;
  }

  /// As `try_acquire`, for a charge that can be corrected later.
  template <CostFor<A> N = CostOf<A>>
  PermitFor<N> try_reserve(N cost) {
    static_assert(detail::Lockable<L>,
                  "sluice: permits cannot be lock-free. Use SpinLock or Mutex.");
    if constexpr (detail::Lockable<L> && detail::needs_refund<A>()) {
      return reserve(detail::to_amount(cost));
    } else {
      return {};
    }
  }

  Permit<> try_reserve() { return try_reserve(1); }

  /// Counts a cost that was spent anyway, even past the limit. A negative cost changes nothing.
  template <CostFor<A> N = CostOf<A>>
  void charge(N cost) noexcept(never_throws) {
    static_assert(Cell::can_overdraw,
                  "sluice: charge cannot be lock-free on the log, the ring or AnyAlgorithm. Use "
                  "SpinLock or Mutex.");
    if constexpr (Cell::can_overdraw && detail::needs_charge<A>()) {
      const detail::AmountOf<N> amount = detail::to_amount(cost);
      if (detail::sign_of(amount) <= 0) return;
      cell_.update(clock_, detail::Charge<limit_count<A>>{amount, Cell::usage_ceiling});
    }
  }

  /// Denies every cost above 0 with `Reason::blocked` for this long. It never shortens a block.
  template <ChronoDuration D>
  void block_for(D length) noexcept(never_throws) {
    const detail::Block block{detail::to_duration(length)};
    if (block.length.count() > 0) cell_.update(clock_, block);
  }

  /// Changes the rule. What counts now still counts, and then expires or refills by the new rule.
  void reconfigure(const A& rule) requires AdjustableAlgorithm<A> {
    static_assert(detail::Lockable<L>,
                  "sluice: reconfigure cannot be lock-free. Use SpinLock or Mutex.");
    if constexpr (detail::Lockable<L>) cell_.reconfigure(clock_, detail::paired_with<C>(rule));
  }

  /// The `allowed` and `retry_after` that `try_acquire` would give. It charges nothing, so the
  /// other fields show the state as it is.
  template <CostFor<A> N = CostOf<A>>
  Decision peek(N cost) const noexcept(never_throws) {
    Decision decision;
    cell_.inspect(clock_, detail::Preview<detail::AmountOf<N>>{decision, detail::to_amount(cost)});
    return decision;
  }

  Decision peek() const noexcept(never_throws) { return peek(1); }

  /// What `peek(0)` would say of each limit of an `AllOf`, were it alone.
  [[nodiscard]] std::array<Decision, limit_count<A>> peek_each() const noexcept(never_throws) {
    std::array<Decision, limit_count<A>> decisions{};
    cell_.inspect(clock_, detail::PreviewEach<Cost, limit_count<A>>{decisions, 0});
    return decisions;
  }

  /// The largest cost that would be admitted now. Under `AllOf` this and `used` speak of one cost
  /// for all limits; where their units differ, use `peek_each`.
  [[nodiscard]] Cost remaining() const noexcept(never_throws) {
    Cost left = 0;
    cell_.inspect(clock_, detail::ReadRemaining{left});
    return left;
  }

  /// The cost that counts now.
  [[nodiscard]] Cost used() const noexcept(never_throws) {
    Cost usage = 0;
    cell_.inspect(clock_, detail::ReadUsage{usage});
    return usage;
  }

  /// The admissions that count now, oldest first: an audit trail.
  [[nodiscard]] std::vector<SlidingLog::Entry> entries()
      const requires std::same_as<A, SlidingLog> && detail::Lockable<L> {
    return cell_.inspect(clock_, [](const A& log, const auto& state, Duration now, auto) {
      return log.entries(state, now);
    });
  }

  /// Back to fresh. A block ends, and open permits have nothing left to give back.
  void reset() noexcept(never_throws) { cell_.reset(); }

  [[nodiscard]] A rule() const { return cell_.rule(); }
  [[nodiscard]] constexpr C& clock() const noexcept { return clock_; }

  /// The memory that the state takes now, on the heap too.
  [[nodiscard]] std::size_t state_bytes() const { return cell_.state_bytes(); }

 private:
  template <class Amount>
  SLUICE_INLINE Decision acquire(const Amount& amount) {
    Decision decision;
    cell_.update(clock_, detail::Acquire<Amount>{decision, amount});
    return decision;
  }

  template <class Amount>
  Permit<Amount> reserve(const Amount& amount) {
    auto permit = detail::blank_permit(amount, [this](const auto& step) {
      cell_.update(clock_, step);
      return true;
    });
    if (detail::sign_of(amount) <= 0) return {peek(amount), std::move(permit)};
    Decision decision;
    cell_.update(clock_, detail::Reserve<Amount>{{decision, amount}, permit->number});
    return {decision, std::move(permit)};
  }

  SLUICE_NO_UNIQUE_ADDRESS mutable C clock_;
  Cell cell_;
};

RateLimiter(Rate)->RateLimiter<>;

template <TimeSource C>
RateLimiter(Rate, C) -> RateLimiter<RingWindow, C>;

}  // namespace sluice
