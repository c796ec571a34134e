#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/redis/detail/wire.hpp>
#include <sluice/redis/script_runner.hpp>
#include <sluice/units.hpp>

// One question to the script, and its answer. lua/operations.hpp is the other side.
namespace sluice::detail {

template <class A>
inline constexpr bool has_script = std::constructible_from<AnyAlgorithm, const A&>;
template <class... A>
inline constexpr bool has_script<AllOf<A...>> = (has_script<A> && ...);

enum class Operation : char { peek, acquire, reserve, charge, settle, block, reset };

/// Where a permit was charged.
struct Ticket {
  std::int64_t birth = 0;
  std::int64_t serial = 0;
};

/// What is the same for every question of one limiter, or only has to be known when it is sent.
struct Envelope {
  std::string_view prefix;
  std::optional<Duration> now;
  std::chrono::milliseconds margin;
  std::int64_t birth;
};

template <class A>
struct Question {
  static constexpr std::size_t count = limit_count<A>;

  Operation operation;
  std::string_view key;
  const A& rule;
  Costs<count> costs{};
  Costs<count> reserved{};
  std::array<Ticket, count> tickets{};
  Duration block{};

  [[nodiscard]] bool is_decision() const noexcept { return operation <= Operation::reserve; }

  template <class Limit>
  [[nodiscard]] bool is_valid(const Limit& limit, std::size_t index) const {
    return costs[index] >= 0 && costs[index] <= limit.capacity();
  }

  /// Whether the answer depends on the store: the cost is neither 0 nor invalid.
  [[nodiscard]] bool needs_quota() const {
    bool needs = sign_of(costs) > 0;
    for_each_rule(rule, [&](const auto& limit, std::size_t index) {
      needs = needs && is_valid(limit, index);
    });
    return needs;
  }

  [[nodiscard]] ScriptCall encode(const Envelope& envelope) const {
    using std::chrono::microseconds;
    ScriptCall call;
    call.arguments.reserve(count + 1);
    const bool only_looks = is_decision() && !needs_quota();
    std::string& head =
        call.arguments.emplace_back(1, static_cast<char>(only_looks ? Operation::peek : operation));
    const auto reading =
        std::chrono::floor<microseconds>(envelope.now.value_or(Duration{})).count();
    wire::put(head, envelope.now ? std::clamp<std::int64_t>(reading, 0, 2 * wire::most) : -1);
    wire::put(head, envelope.margin.count());
    wire::put(head, envelope.birth);
    wire::put(head,
              std::chrono::ceil<microseconds>(std::min<Duration>(block, microseconds{wire::most}))
                  .count());
    for_each_rule(rule, [&](const auto& limit, std::size_t index) {
      call.keys.push_back(wire::key_name(envelope.prefix, key, index));
      std::string& bytes = call.arguments.emplace_back();
      bytes.reserve(64);
      wire::put(bytes, limit);
      wire::put(bytes, is_decision() && !is_valid(limit, index)
                           ? 0
                           : std::min(costs[index], 2 * wire::most));
      wire::put(bytes, reserved[index]);
      wire::put(bytes, tickets[index].birth);
      wire::put(bytes, tickets[index].serial);
    });
    return call;
  }
};

template <class A>
struct Answer {
  static constexpr std::size_t count = limit_count<A>;
  static constexpr std::size_t size = sizeof(double) * (2 + 5 * count);

  /// Of each limit, were it alone and unhindered.
  std::array<Decision, count> limits{};
  std::array<Ticket, count> tickets{};
  Hindrance hindrance;
  /// The least that any limit has left; negative past the limit.
  Cost least_room = max_cost;
  bool has_cost = false;

  /// `bytes` has `size` of them.
  Answer(const Question<A>& question, std::string_view bytes)
      : has_cost{sign_of(question.costs) != 0} {
    const auto take_time = [&] {
      return to_duration(std::chrono::microseconds{wire::take(bytes)});
    };
    hindrance.block = take_time();
    hindrance.lag = take_time();
    for_each_rule(question.rule, [&](const auto& limit, std::size_t index) {
      Decision& decision = limits[index];
      const Duration wait = take_time();
      if (question.is_valid(limit, index)) {
        set_verdict(decision, wait.count() == 0 ? Reason::admitted : Reason::over_limit, wait);
      } else {
        set_verdict(decision, Reason::invalid_cost, never);
      }
      decision.limit_index = static_cast<int>(index);
      decision.limit = limit.capacity();
      decision.window = limit.window();
      const Cost room = limit.capacity() - wire::take(bytes);
      least_room = std::min(least_room, room);
      decision.remaining = std::max<Cost>(room, 0);
      decision.reset_after = take_time();
      tickets[index].birth = wire::take(bytes);
      tickets[index].serial = wire::take(bytes);
    });
  }

  [[nodiscard]] Decision decision() const noexcept {
    Decision result = binding(limits);
    hinder(result, hindrance, has_cost);
    return result;
  }

  [[nodiscard]] std::array<Decision, count> each_decision() const noexcept {
    std::array<Decision, count> result = limits;
    for (Decision& each : result)
      hinder(each, hindrance, has_cost);
    return result;
  }
};

}  // namespace sluice::detail
