#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/calendar_window.hpp>
#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/algorithm/fixed_window.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/algorithm/token_bucket.hpp>
#include <sluice/algorithm/weighted_window.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// Use it as `AnyAlgorithm`. It is a template only so that a program that does not use it does not
/// compile it.
template <class... Each>
class BasicAnyAlgorithm {
  static_assert((detail::NamedAlgorithm<Each> && ...));

  using Choice = std::variant<Each...>;
  using First = std::variant_alternative_t<0, Choice>;

  /// A state with the name of its algorithm, since two may have the same type of state.
  template <class A>
  struct StateOf {
    typename A::State state;
  };

  template <class A>
  static constexpr std::size_t name_count = detail::ChosenByName<A> ? A::Identity::names.size() : 0;

 public:
  using Options = AnyAlgorithmOptions;

  /// Any alternative but the chosen algorithm's own is fresh.
  using State = std::variant<std::monostate, StateOf<Each>...>;

  /// Of the algorithms that can be made from a name and a rate.
  static constexpr auto names = [] {
    std::array<std::string_view, (name_count<Each> + ...)> all{};
    auto next = all.begin();
    ((next = std::copy_n(Each::Identity::names.begin(), name_count<Each>, next)), ...);
    return all;
  }();

  template <class A>
  constexpr BasicAnyAlgorithm(const A& algorithm) noexcept
      requires(std::derived_from<A, Each> || ...)
      : choice_{algorithm} {}

  /// The default algorithm, `SlidingWindow`.
  constexpr BasicAnyAlgorithm(Rate rate) : choice_{SlidingWindow{rate}} {}

  /// Refuses a name that is not among `names`.
  constexpr BasicAnyAlgorithm(std::string_view name, Rate rate, const Options& options = {})
      : choice_{choose<Each...>(name, rate, options)} {}

  /// Calls `visitor` with the chosen algorithm. It must take each of them, so let it be generic.
  template <class Visitor>
  constexpr std::invoke_result_t<Visitor, const First&> visit(Visitor&& visitor) const
      requires(std::invocable<Visitor, const Each&>&&...) {
    return std::visit<std::invoke_result_t<Visitor, const First&>>(std::forward<Visitor>(visitor),
                                                                   choice_);
  }

  [[nodiscard]] constexpr std::string_view name() const noexcept {
    return visit([]<class A>([[maybe_unused]] const A& chosen) {
      if constexpr (A::Identity::names.size() == 1) {
        return A::Identity::names.front();
      } else {
        return A::Identity::name(chosen);
      }
    });
  }

  [[nodiscard]] constexpr Rate rate() const {
    return visit([](const auto& chosen) { return chosen.rate(); });
  }

  [[nodiscard]] constexpr Cost capacity() const {
    return visit([](const auto& chosen) { return chosen.capacity(); });
  }

  [[nodiscard]] constexpr Duration window() const { return rate().window(); }

  [[nodiscard]] constexpr bool is_aligned_to_clock() const {
    return visit([](const auto& chosen) { return detail::is_aligned_to_clock(chosen); });
  }

  [[nodiscard]] constexpr bool needs_wall_clock() const {
    return visit([](const auto& chosen) { return detail::needs_wall_clock(chosen); });
  }

  [[nodiscard]] constexpr bool has_varying_window() const {
    return visit([](const auto& chosen) { return detail::has_varying_window(chosen); });
  }

  [[nodiscard]] Duration window_at(const State& state, Duration now) const {
    return visit([&]<class A>(const A& chosen) {
      if (!detail::has_varying_window(chosen)) return chosen.window();
      const auto* own = std::get_if<StateOf<A>>(&state);
      if (own == nullptr) return detail::window_at(chosen, typename A::State{}, now);
      return detail::window_at(chosen, own->state, now);
    });
  }

  bool try_charge(State& state, Duration now, Cost cost) const {
    return visit(
        [&](const auto& chosen) { return chosen.try_charge(own(chosen, state), now, cost); });
  }

  void charge(State& state, Duration now, Cost cost) const {
    visit([&](const auto& chosen) { chosen.charge(own(chosen, state), now, cost); });
  }

  bool refund(State& state, Duration now, const Refund& refund) const {
    return visit(
        [&](const auto& chosen) { return chosen.refund(own(chosen, state), now, refund); });
  }

  [[nodiscard]] Drops depth(const State& state, Duration now) const noexcept {
    return read<Drops>(state, [&](const auto& chosen, const auto& own) {
      return detail::depth(chosen, own, now);
    });
  }

  [[nodiscard]] Cost used(const State& state, Duration now) const {
    return read<Cost>(state,
                      [&](const auto& chosen, const auto& own) { return chosen.used(own, now); });
  }

  [[nodiscard]] Duration wait(const State& state, Duration now, Cost cost) const {
    return read<Duration>(
        state, [&](const auto& chosen, const auto& own) { return chosen.wait(own, now, cost); });
  }

  /// From another algorithm, the usage ends when it would have.
  void adopt(State& state, const BasicAnyAlgorithm& old, Duration now) const {
    if (choice_.index() != old.choice_.index()) return take_over(state, old, now);
    visit([&]<class A>(const A& chosen) {
      chosen.adopt(own(chosen, state), *std::get_if<A>(&old.choice_), now);
    });
  }

  void move_back(State& state, Duration from, Duration to) const {
    visit([&](const auto& chosen) { detail::move_back(chosen, own(chosen, state), from, to); });
  }

  [[nodiscard]] Duration newest_time(const State& state) const {
    return read<Duration>(state, [](const auto& chosen, const auto& own) {
      return detail::newest_time(chosen, own);
    });
  }

  [[nodiscard]] Cost intact(const State& state, const BasicAnyAlgorithm& old) const {
    return read<Cost>(state, [&]<class A>(const A& chosen, const auto& own) {
      const A* same = std::get_if<A>(&old.choice_);
      return same != nullptr ? detail::intact(chosen, own, *same) : detail::max_cost;
    });
  }

  [[nodiscard]] State abridge(const State& state, Duration now, Cost room) const {
    return read<State>(state, [&]<class A>(const A& chosen, const auto& own) {
      return StateOf<A>{detail::abridge(chosen, own, now, room)};
    });
  }

  void tidy(State& state, Duration now) const {
    visit([&](const auto& chosen) { detail::tidy(chosen, own(chosen, state), now); });
  }

  void reserve_one(State& state, Duration now, Cost cost) const {
    visit([&](const auto& chosen) { detail::reserve_one(chosen, own(chosen, state), now, cost); });
  }

  void clear(State& state) const {
    visit([&](const auto& chosen) { detail::clear(chosen, own(chosen, state)); });
  }

  void prepare(State& state) const {
    visit([&](const auto& chosen) { detail::prepare(chosen, own(chosen, state)); });
  }

  [[nodiscard]] static std::size_t heap_bytes(const State& state) noexcept {
    const auto bytes_of = []<class A>(const StateOf<A>* own) {
      return own != nullptr ? detail::heap_bytes<A>(own->state) : 0;
    };
    return (bytes_of(std::get_if<StateOf<Each>>(&state)) + ...);
  }

  /// The chosen `SlidingWindow` and its state, or two nulls. A table runs a call straight on those,
  /// and so dispatches once and not for each step. It takes no derived class, since that may have
  /// its own `try_charge`.
  template <std::same_as<BasicAnyAlgorithm> Rule>
  [[nodiscard]] static std::pair<const SlidingWindow*, SlidingWindow::State*> as_default(
      const Rule& rule, State& state) noexcept {
    const auto* chosen = std::get_if<SlidingWindow>(&rule.choice_);
    auto* own = std::get_if<StateOf<SlidingWindow>>(&state);
    if (chosen == nullptr || own == nullptr) return {};
    return {chosen, &own->state};
  }

  friend constexpr bool operator==(const BasicAnyAlgorithm&, const BasicAnyAlgorithm&) = default;

 private:
  void take_over(State& state, const BasicAnyAlgorithm& old, Duration now) const {
    const Cost usage = std::min(old.used(state, now), detail::max_usage);
    const Duration life = old.wait(state, now, old.capacity());
    const State before = std::exchange(state, State{});
    // What this rule would have expired already goes next.
    const auto take = [&](Duration time, Cost cost) {
      charge(state, std::max(time, detail::earliest_open_start(window(), now)), cost);
    };
    const auto replay = [&](const auto& algorithm, const auto& counted) {
      if constexpr (requires { algorithm.for_each_charge(counted, now, take); }) {
        return detail::try_quietly([&] { algorithm.for_each_charge(counted, now, take); });
      } else {
        return false;
      }
    };
    if (usage == 0) return;
    const bool keeps_times = visit([]<class A>(const A&) {
      return std::same_as<A, SlidingWindow> || std::same_as<A, SlidingLog>;
    });
    if (keeps_times && old.template read<bool>(before, replay)) return;
    // It goes in as one charge, dated so that it ends when it would have. But what counts now must
    // still count, so a bucket, which would have drained a part, drains from now on.
    const auto take_all = [&](Duration time) {
      state = State{};
      take(time, usage);
    };
    take_all(now);
    const Duration end =
        detail::saturating_add(life, std::max(window() - old.window(), Duration{}));
    const Duration excess = wait(state, now, capacity()) - end;
    if (excess <= Duration{}) return;
    take_all(detail::saturating_subtract(now, excess));
    if (used(state, now) < usage) take_all(now);
  }

  template <class A>
  static typename A::State& own(const A& /*chosen*/, State& state) noexcept {
    auto* existing = std::get_if<StateOf<A>>(&state);
    return (existing != nullptr ? *existing : state.template emplace<StateOf<A>>()).state;
  }

  /// Returns `reader(chosen algorithm, its state)`, or `Result{}` where the state is fresh.
  template <class Result, class Reader>
  Result read(const State& state, Reader reader) const {
    return visit([&]<class A>(const A& chosen) -> Result {
      const auto* own = std::get_if<StateOf<A>>(&state);
      if (own == nullptr) return Result{};
      return reader(chosen, own->state);
    });
  }

  template <class A, class... Rest>
  static constexpr Choice choose(std::string_view name, [[maybe_unused]] Rate rate,
                                 [[maybe_unused]] const Options& options) {
    if constexpr (detail::ChosenByName<A>) {
      for (const std::string_view known : A::Identity::names) {
        if (name == known) return A::Identity::make(name, rate, options);
      }
    }
    if constexpr (sizeof...(Rest) == 0) {
      refuse_name(name);
    } else {
      return choose<Rest...>(name, rate, options);
    }
  }

  [[noreturn]] static void refuse_name(std::string_view name) {
    std::string cause = std::string{"\""}.append(name).append("\" is not one of the algorithms:");
    for (const std::string_view known : names) {
      cause.append(known == names.front() ? " " : ", ").append(known);
    }
    detail::refuse(cause);
  }

  Choice choice_;
};

/// One of the built-in algorithms, chosen at run time. This is the one list of them.
using AnyAlgorithm = BasicAnyAlgorithm<FixedWindow, SlidingLog, RingWindow, WeightedWindow,
                                       TokenBucket, CalendarWindow, SlidingWindow>;

}  // namespace sluice
