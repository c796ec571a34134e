#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include <sluice/algorithm/alignment.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/algorithm/fixed_window.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/algorithm/token_bucket.hpp>
#include <sluice/algorithm/weighted_window.hpp>
#include <sluice/any_duration.hpp>
#include <sluice/detail/base/refuse.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/rate.hpp>
#include <sluice/units.hpp>

namespace sluice {

/// The options of all five. Each goes to the algorithms that have it, and the others ignore it, so
/// a config file can change the name alone.
struct AnyAlgorithmOptions {
  Alignment alignment = Alignment::first_admission;
  AnyDuration offset{};
  std::int64_t buckets = RingWindowOptions{}.buckets;
  std::optional<Cost> burst{};
};

/// Use it as `AnyAlgorithm`. It is a template only so that a program that does not use it does not
/// compile it.
template <class Fixed, class Log, class Ring, class Weighted, class Bucket>
class BasicAnyAlgorithm {
  using Choice = std::variant<Fixed, Log, Ring, Weighted, Bucket>;

 public:
  using Options = AnyAlgorithmOptions;

  /// Any alternative but the chosen algorithm's own is fresh. The log and the ring share one.
  using State = std::variant<std::monostate, typename Fixed::State, typename Log::State,
                             typename Weighted::State, typename Bucket::State>;

  static constexpr std::array<std::string_view, 6> names{"fixed_window",    "sliding_log",
                                                         "ring_window",     "ring_window_strict",
                                                         "weighted_window", "token_bucket"};

  constexpr BasicAnyAlgorithm(const Fixed& algorithm) noexcept : choice_{algorithm} {}
  constexpr BasicAnyAlgorithm(const Log& algorithm) noexcept : choice_{algorithm} {}
  constexpr BasicAnyAlgorithm(const Ring& algorithm) noexcept : choice_{algorithm} {}
  constexpr BasicAnyAlgorithm(const Weighted& algorithm) noexcept : choice_{algorithm} {}
  constexpr BasicAnyAlgorithm(const Bucket& algorithm) noexcept : choice_{algorithm} {}

  /// The default algorithm, `RingWindow`.
  constexpr BasicAnyAlgorithm(Rate rate) : choice_{Ring{rate}} {}

  /// Refuses a name that is not among `names`.
  constexpr BasicAnyAlgorithm(std::string_view name, Rate rate, const Options& options = {})
      : choice_{choose(name, rate, options)} {}

  /// Calls `visitor` with the chosen algorithm.
  template <std::invocable<const Fixed&> Visitor>
  constexpr std::invoke_result_t<Visitor, const Fixed&> visit(Visitor&& visitor) const {
    return std::visit(std::forward<Visitor>(visitor), choice_);
  }

  [[nodiscard]] constexpr std::string_view name() const noexcept {
    const Ring* ring = std::get_if<Ring>(&choice_);
    const bool from_strict_on = ring != nullptr ? ring->options().strict : choice_.index() > 2;
    return names[choice_.index() + (from_strict_on ? 1 : 0)];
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
    const auto* bucket = std::get_if<Bucket>(&choice_);
    const auto* seen = std::get_if<typename Bucket::State>(&state);
    if (bucket == nullptr) return detail::bottomless;
    return seen != nullptr ? bucket->depth(*seen, now) : 0;
  }

  [[nodiscard]] Cost used(const State& state, Duration now) const {
    return visit([&]<class A>(const A& chosen) {
      const auto* seen = std::get_if<typename A::State>(&state);
      return seen != nullptr ? chosen.used(*seen, now) : 0;
    });
  }

  [[nodiscard]] Duration wait(const State& state, Duration now, Cost cost) const {
    return visit([&]<class A>(const A& chosen) {
      const auto* seen = std::get_if<typename A::State>(&state);
      return seen != nullptr ? chosen.wait(*seen, now, cost) : Duration{};
    });
  }

  /// From another of the five, the usage carries over as if it were all admitted now.
  void adopt(State& state, const BasicAnyAlgorithm& old, Duration now) const {
    visit([&]<class A>(const A& chosen) {
      if (const A* same = std::get_if<A>(&old.choice_)) {
        return chosen.adopt(own(chosen, state), *same, now);
      }
      const Cost usage = std::min(old.used(state, now), detail::max_usage);
      state = State{};
      if (usage > 0) charge(state, now, usage);
    });
  }

  [[nodiscard]] Cost intact(const State& state, const BasicAnyAlgorithm& old) const {
    return visit([&]<class A>(const A& chosen) -> Cost {
      const A* same = std::get_if<A>(&old.choice_);
      if (same == nullptr) return 0;
      return detail::intact(chosen, *std::get_if<typename A::State>(&state), *same);
    });
  }

  void tidy(State& state, Duration now) const {
    visit([&](const auto& chosen) { detail::tidy(chosen, own(chosen, state), now); });
  }

  void reserve_one(State& state, Duration now) const {
    visit([&](const auto& chosen) { detail::reserve_one(chosen, own(chosen, state), now); });
  }

  void prepare(State& state) const {
    visit([&](const auto& chosen) { detail::prepare(chosen, own(chosen, state)); });
  }

  [[nodiscard]] static std::size_t heap_bytes(const State& state) noexcept {
    const auto* history = std::get_if<typename Log::State>(&state);
    return history != nullptr ? history->heap_bytes() : 0;
  }

  friend constexpr bool operator==(const BasicAnyAlgorithm&, const BasicAnyAlgorithm&) = default;

 private:
  template <class A>
  static typename A::State& own(const A& /*chosen*/, State& state) noexcept {
    auto* existing = std::get_if<typename A::State>(&state);
    return existing != nullptr ? *existing : state.template emplace<typename A::State>();
  }

  static constexpr Choice choose(std::string_view name, Rate rate, const Options& options) {
    const WindowOptions aligned{options.alignment, options.offset};
    if (name == "fixed_window") return Fixed{rate, aligned};
    if (name == "sliding_log") return Log{rate};
    if (name == "ring_window") return Ring{rate, {options.buckets, false}};
    if (name == "ring_window_strict") return Ring{rate, {options.buckets, true}};
    if (name == "weighted_window") return Weighted{rate, aligned};
    if (name == "token_bucket") return Bucket{rate, {options.burst}};
    refuse_name(name);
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

/// One of the five algorithms, chosen at run time.
using AnyAlgorithm =
    BasicAnyAlgorithm<FixedWindow, SlidingLog, RingWindow, WeightedWindow, TokenBucket>;

}  // namespace sluice
