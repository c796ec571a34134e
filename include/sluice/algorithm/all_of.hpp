#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// Several limits as one algorithm: a call is charged to all of them or to none. It brings one cost
/// for all, or a list with one for each. `Decision::limit_index` names the limit that binds.
template <LimitAlgorithm... A>
class AllOf {
  static_assert(sizeof...(A) > 0, "sluice: AllOf needs at least one limit.");
  static_assert(!(detail::SeveralLimits<A> || ...), "sluice: list all the limits in one AllOf.");

 public:
  using State = std::tuple<typename A::State...>;

  static constexpr std::size_t limit_count = sizeof...(A);

  constexpr AllOf(const A&... limits) : limits_{limits...} {}

  [[nodiscard]] constexpr const std::tuple<A...>& limits() const noexcept { return limits_; }

  /// The smallest capacity: the largest single cost that all can admit.
  [[nodiscard]] constexpr Cost capacity() const {
    Cost smallest = detail::max_cost;
    for_each(limits_, [&](const auto& limit, const auto&, std::size_t) {
      smallest = std::min(smallest, limit.capacity());
    });
    return smallest;
  }

  /// The longest window.
  [[nodiscard]] constexpr Duration window() const {
    Duration longest{};
    for_each(limits_, [&](const auto& limit, const auto&, std::size_t) {
      longest = std::max(longest, limit.window());
    });
    return longest;
  }

  [[nodiscard]] constexpr bool is_aligned_to_clock() const {
    return std::apply([](const A&... each) { return (detail::is_aligned_to_clock(each) || ...); },
                      limits_);
  }

  template <CostFor<AllOf> Amount>
  constexpr bool try_charge(State& state, Duration now, const Amount& amount) const {
    bool fits = true;
    for_each(state, [&](const auto& limit, const auto& part, std::size_t index) {
      const Cost cost = detail::cost_at(amount, index);
      fits = fits && (cost == 0 || limit.used(part, now) <= limit.capacity() - cost);
    });
    if (!fits) return false;
    detail::reserve_for_later_limits(*this, state, now, amount);
    for_each(state, [&](const auto& limit, auto& part, std::size_t index) {
      const Cost cost = detail::cost_at(amount, index);
      if (cost != 0) static_cast<void>(limit.try_charge(part, now, cost));
    });
    return true;
  }

  /// The part of `capacity()` that the tightest limit has no room for.
  [[nodiscard]] constexpr Cost used(const State& state, Duration now) const {
    const Cost smallest = capacity();
    Cost usage = 0;
    for_each(state, [&](const auto& limit, const auto& part, std::size_t) {
      usage = std::max(usage, limit.used(part, now) - (limit.capacity() - smallest));
    });
    return usage;
  }

  [[nodiscard]] constexpr Duration wait(const State& state, Duration now, Cost cost) const {
    Duration longest{};
    for_each(state, [&](const auto& limit, const auto& part, std::size_t) {
      longest = std::max(longest, limit.wait(part, now, cost));
    });
    return longest;
  }

  void adopt(State& state, const AllOf& old, Duration now) const
      requires(AdjustableAlgorithm<A>&&...) {
    for_each(state, [&](const auto& limit, auto& part, auto index) {
      limit.adopt(part, detail::limit_at<index>(old), now);
    });
  }

  void move_back(State& state, Duration from, Duration to) const {
    for_each(state, [&](const auto& limit, auto& part, std::size_t) {
      detail::move_back(limit, part, from, to);
    });
  }

  [[nodiscard]] Duration newest_time(const State& state) const {
    Duration newest = Duration::min();
    for_each(state, [&](const auto& limit, const auto& part, std::size_t) {
      newest = std::max(newest, detail::newest_time(limit, part));
    });
    return newest;
  }

  void clear(State& state) const {
    for_each(state, [](const auto& limit, auto& part, std::size_t) { detail::clear(limit, part); });
  }

  void prepare(State& state) const {
    for_each(state,
             [](const auto& limit, auto& part, std::size_t) { detail::prepare(limit, part); });
  }

  [[nodiscard]] static std::size_t heap_bytes(const State& state) noexcept {
    return std::apply([](const auto&... part) { return (detail::heap_bytes<A>(part) + ...); },
                      state);
  }

  friend constexpr bool operator==(const AllOf& a,
                                   const AllOf& b) requires(std::equality_comparable<A>&&...) {
    return a.limits_ == b.limits_;
  }

 private:
  template <class S, class Visit>
  constexpr void for_each(S& state, Visit visit) const {
    detail::for_each_limit(*this, state, visit);
  }

  std::tuple<A...> limits_;
};

/// A bare `Rate` stands for a `SlidingWindow`, as it does alone.
template <class... A>
AllOf(A...) -> AllOf<std::conditional_t<std::same_as<A, Rate>, SlidingWindow, A>...>;

}  // namespace sluice
