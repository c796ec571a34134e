#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/core/atomic/atomic_store.hpp>
#include <sluice/core/detail/clock_pairing.hpp>
#include <sluice/core/detail/constinit_check.hpp>
#include <sluice/core/detail/limiter_calls.hpp>
#include <sluice/core/locked/locked_store.hpp>
#include <sluice/lock/lock.hpp>
#include <sluice/lock/mutex.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/slips.hpp>
#include <sluice/types/units.hpp>

namespace sluice {
namespace detail {

template <class A, class C, class L>
struct SingleStoreOf {
  using type = LockedStore<A, C, L>;
};

template <class A, class C, LockFree L>
struct SingleStoreOf<A, C, L> {
  using type = AtomicStore<A, C, typename L::Word>;
};

template <class A, class C, class L>
using SingleStore = typename SingleStoreOf<A, C, L>::type;

/// The operation behind `RateLimiter::entries`.
template <class Log>
struct ListEntries {
  using Outcome = std::vector<typename Log::Entry>;
  static constexpr OperationKind kind = OperationKind::read;

  static Outcome run(const Account<Log>& account) {
    return account.rule.entries(account.state, account.now);
  }
};

}  // namespace detail

/// One limit. The algorithm, the clock and the lock are independent choices. Unless the lock is
/// `NoLock`, any thread may make any call at any time.
///
/// `allow`, `try_acquire` and the other calls that all limiters share are in `LimiterCalls`.
template <LimitAlgorithm A = SlidingWindow, TimeSource C = detail::DefaultClock<A>,
          LockPolicy L = Mutex>
class RateLimiter : public detail::LimiterCalls<detail::SingleStore<A, C, L>, A> {
  static constexpr bool allocates(const A& rule) noexcept {
    if constexpr (std::same_as<A, SlidingLog>) {
      return detail::LockFree<L> || rule.options().preallocate;
    } else {
      return requires(typename A::State & state) {
        rule.prepare(state);
      };
    }
  }

 public:
  using Clock = C;
  using Lock = L;

  constexpr explicit RateLimiter(const A& rule) requires std::default_initializable<C>
      : RateLimiter{rule, C{}} {}

  constexpr RateLimiter(const A& rule, C clock)
      : RateLimiter::LimiterCalls{std::in_place,
                                  allocates(rule) ? detail::refuse_constinit(rule) : rule,
                                  std::move(clock)} {}

  /// Only compile errors that say what to do.
  RateLimiter(const A& rule, detail::OtherClock<C> mistake);
  template <class Window = Duration>
  explicit RateLimiter(detail::BareLimit mistake,
                       Window = {}) requires std::convertible_to<Rate, A>;
  RateLimiter() = delete;  // it needs a Rate. For a map of limiters, use a KeyedLimiter
  RateLimiter(const RateLimiter&) = delete;  // use a reference or a std::unique_ptr
  RateLimiter& operator=(const RateLimiter&) = delete;

  /// Back to fresh. A block ends, and open permits have nothing left to give back.
  void reset() noexcept(detail::SingleStore<A, C, L>::never_throws) { this->store_.reset(); }

  /// The admissions that count now, oldest first: an audit trail.
  [[nodiscard]] std::vector<SlidingLog::Entry> entries()
      const requires std::same_as<A, SlidingLog> && detail::Lockable<L> {
    return this->store_.run(detail::ListEntries<A>{}, nullptr);
  }

  [[nodiscard]] constexpr C& clock() const noexcept { return this->store_.clock(); }

  /// The memory that the state takes now, on the heap too.
  [[nodiscard]] std::size_t state_bytes() const { return this->store_.state_bytes(); }
};

RateLimiter(Rate)->RateLimiter<>;

template <TimeSource C>
RateLimiter(Rate, C) -> RateLimiter<SlidingWindow, C>;

/// Leads to the compile error that says what to do.
template <class Rule, detail::ReturnsDuration C>
RateLimiter(Rule, C) -> RateLimiter<std::conditional_t<LimitAlgorithm<Rule>, Rule, SlidingWindow>>;

}  // namespace sluice
