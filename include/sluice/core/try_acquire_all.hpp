#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/lock/lock.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/limiter.hpp>
#include <sluice/types/units.hpp>

namespace sluice {
namespace detail {

template <class L>
concept OnAtomic = LockFree<typename std::remove_reference_t<L>::Lock>;

}  // namespace detail

/// Charges `cost` to every one of several limiters, or to none: `try_acquire_all(1, ForKey{per_ip,
/// ip}, global)`. `limit_index` is the position of the limiter that binds.
///
/// They are charged in order, and refunded if a later one denies; another call can meet such a
/// charge in between. So put first the one that denies most. Only the last can be on `Atomic`.
/// A refund that throws leaves that one charge standing, and its exception is dropped.
template <WholeNumber N, DecidingLimiter... L>
Decision try_acquire_all(N cost, L&&... limiters) requires(sizeof...(L) > 0) {
  constexpr std::size_t count = sizeof...(L);
  std::array<Decision, count> decisions{};

  struct Held {
    std::array<Permit<>, count> permits;
    bool are_kept = false;
    ~Held() {
      for (Permit<>& permit : permits) {
        if (!are_kept) detail::try_quietly([&] { permit.refund(); });
      }
    }
  };

  bool is_admitted = true;
  {
    Held held;
    const auto ask = [&](auto& limiter, auto index) {
      static_assert(index + 1 == count || !detail::OnAtomic<decltype(limiter)>,
                    "sluice: a limiter on Atomic cannot give a charge back, so put it last in "
                    "try_acquire_all.");
      if (!is_admitted) {
        decisions[index] = limiter.peek(cost);  // its wait may be the longest
      } else if constexpr (index + 1 == count) {
        decisions[index] = limiter.try_acquire(cost);
      } else if constexpr (!detail::OnAtomic<decltype(limiter)>) {
        held.permits[index] = limiter.try_reserve(cost);
        decisions[index] = held.permits[index].decision();
      }
      is_admitted = is_admitted && decisions[index].allowed;
    };
    [&]<std::size_t... index>(std::index_sequence<index...>) {
      (ask(limiters, std::integral_constant<std::size_t, index>{}), ...);
    }
    (std::make_index_sequence<count>{});
    held.are_kept = is_admitted;
  }
  // What was refunded must not lengthen reset_after.
  std::size_t index = 0;
  const auto refresh = [&](auto& limiter) {
    if (decisions[index].allowed) decisions[index].reset_after = limiter.peek(0).reset_after;
    return decisions[index++].allowed;
  };
  if (!is_admitted) static_cast<void>((refresh(limiters) && ...));
  return detail::binding(decisions);
}

}  // namespace sluice
