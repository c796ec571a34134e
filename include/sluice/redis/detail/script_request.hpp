#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/redis/detail/wire.hpp>
#include <sluice/redis/script_runner.hpp>
#include <sluice/units.hpp>

// An operation as the script's arguments, and its reply as a `Summary`. lua/operations.hpp is the
// other side.
namespace sluice::detail {

enum class ScriptCommand : char {
  peek,
  acquire,
  acquire_up_to,
  reserve,
  charge,
  settle,
  block,
  reset
};

/// Whether an operation would charge an amount of 0, and so only reads.
template <class Operation>
constexpr bool asks_for_nothing(const Operation& operation) {
  return SetsRule<Operation> && sign_of(operation.amount) == 0;
}

/// What the script is told besides the operation.
struct ScriptContext {
  std::string_view prefix;
  /// None where the server's clock is used.
  std::optional<Duration> now;
  std::chrono::milliseconds expiry_margin;
  /// A random number that marks a state which this call creates. See `Ticket::generation`.
  std::int64_t generation;
};

/// What the script says of a call.
template <std::size_t count>
struct ScriptAnswer {
  Summary<count> summary{};
};

/// One operation on one key, without its type.
template <class A>
struct ScriptRequest {
  static constexpr std::size_t count = limit_count<A>;

  ScriptCommand command;
  std::string_view key;
  A rule;
  Costs<count> costs{};
  Costs<count> reserved{};
  Receipt<count> receipt{};
  Duration block{};
  /// The caller's own time, if it gave one.
  std::optional<Duration> time{};

  template <class Operation>
  static ScriptRequest of(const Operation& operation, const A& rule, std::string_view key) {
    static_assert(Operation::kind != OperationKind::release, "the script has no such command");
    // The commands are in the order of the kinds. An invalid amount must change nothing.
    const auto command = has_valid_amount(operation, rule) && !asks_for_nothing(operation)
                             ? static_cast<ScriptCommand>(Operation::kind)
                             : ScriptCommand::peek;
    ScriptRequest request{command, key, rule};
    for (std::size_t index = 0; index < count; ++index) {
      request.costs[index] = cost_at(operation.amount, index);
      if constexpr (Operation::kind == OperationKind::settle) {
        request.reserved[index] = cost_at(operation.reserved, index);
      }
    }
    if constexpr (Operation::kind == OperationKind::settle) request.receipt = operation.receipt;
    if constexpr (Operation::kind == OperationKind::block) request.block = operation.length;
    if constexpr (requires { operation.time; }) request.time = operation.time;
    return request;
  }

  [[nodiscard]] ScriptCall encode(const ScriptContext& context) const {
    using std::chrono::microseconds;
    ScriptCall call;
    call.arguments.reserve(count + 1);
    std::string& head = call.arguments.emplace_back(1, static_cast<char>(command));
    const std::optional<Duration> now = time ? time : context.now;
    const auto reading = std::chrono::floor<microseconds>(now.value_or(Duration{})).count();
    wire::put(head, now ? std::clamp<std::int64_t>(reading, 0, 2 * wire::max_number) : -1);
    wire::put(head, context.expiry_margin.count());
    wire::put(head, context.generation);
    const Duration length = std::min<Duration>(block, microseconds{wire::max_number});
    wire::put(head, std::chrono::ceil<microseconds>(length).count());
    for_each_rule(rule, [&](const auto& limit, std::size_t index) {
      call.keys.push_back(wire::key_name(context.prefix, key, index));
      std::string& bytes = call.arguments.emplace_back();
      bytes.reserve(64);
      wire::put_rule(bytes, limit);
      const bool is_invalid = command == ScriptCommand::peek && costs[index] > limit.capacity();
      wire::put(bytes, is_invalid ? 0 : std::clamp<Cost>(costs[index], 0, 2 * wire::max_number));
      wire::put(bytes, reserved[index]);
      wire::put(bytes, static_cast<std::int64_t>(receipt.tickets[index].generation));
      wire::put(bytes, static_cast<std::int64_t>(receipt.tickets[index].serial));
    });
    return call;
  }

  /// The block, the lag and the cost granted; then for each limit its wait, usage, time to reset,
  /// generation and serial number.
  [[nodiscard]] std::size_t reply_size() const noexcept { return sizeof(double) * (3 + 5 * count); }

  /// `reply` has `reply_size()` bytes.
  [[nodiscard]] ScriptAnswer<count> decode(std::string_view reply) const {
    const auto take_time = [&] {
      return to_duration(std::chrono::microseconds{wire::take(reply)});
    };
    Summary<count> summary{.change = Change::recorded};
    summary.delay = {take_time(), take_time()};
    summary.granted = wire::take(reply);
    for_each_rule(rule, [&](const auto& limit, std::size_t index) {
      Decision& decision = summary.limits[index];
      const Duration wait = take_time();
      const Cost room = limit.capacity() - wire::take(reply);
      judge_cost(decision, costs[index], limit.capacity(), [&] { return wait; });
      decision.limit_index = static_cast<int>(index);
      decision.limit = limit.capacity();
      decision.window = limit.window();
      decision.remaining = std::max<Cost>(room, 0);
      decision.reset_after = take_time();
      summary.used = std::max(summary.used, rule.capacity() - room);
      summary.receipt.tickets[index].generation = as_unsigned(wire::take(reply));
      summary.receipt.tickets[index].serial = as_unsigned(wire::take(reply));
    });
    return {summary};
  }
};

}  // namespace sluice::detail
