#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/redis/detail/follow_up.hpp>
#include <sluice/redis/detail/key_names.hpp>
#include <sluice/redis/detail/wire.hpp>
#include <sluice/redis/script_runner.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

// An operation as the script's arguments, and its reply as a `Summary`. lua/operations.hpp is the
// other side.
namespace sluice::detail {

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
  /// Whether the key's name is to hold only a digest of it.
  bool is_secret = false;
  /// Whether a secret key may still count under its plain name, as a long one always may.
  bool has_plain_name = false;
  /// Whether another algorithm's state under the key's name is this limit's own, from another rule.
  bool takes_over = false;
};

/// What a key was under, where that was not the call's rule.
struct Clash {
  enum class Kind { none, other_rule, other_algorithm };

  Kind kind = Kind::none;
  /// How long ago the key was written under the other rule.
  Duration age{};
};

/// What the script says of a call.
template <std::size_t count>
struct ScriptAnswer {
  Summary<count> summary{};
  Clash clash{};
  bool is_charged = false;
  /// Of a lease: what was charged beyond the call's cost, and the wait until that cost fits again.
  Costs<count> leased{};
  std::array<Duration, count> next_wait{};
};

/// The same summary, `age` later. The lag of a clock that stepped back passes before any wait does.
template <std::size_t count>
Summary<count> aged(Summary<count> summary, Duration age) noexcept {
  const Duration lag_passed = std::min(age, summary.delay.lag);
  summary.delay.lag -= lag_passed;
  const auto shorten = [&](Duration& wait) { wait -= std::min(wait, age - lag_passed); };
  shorten(summary.delay.block);
  for (Decision& limit : summary.limits) {
    shorten(limit.retry_after);
    shorten(limit.reset_after);
  }
  return summary;
}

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
  /// The most that a lease charges beyond `costs`. What is left of the last one is in `reserved`.
  Costs<count> ahead{};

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
    if constexpr (HasOwnTime<Operation>) request.time = operation.time;
    return request;
  }

  [[nodiscard]] ScriptCall encode(const ScriptContext& context) const {
    using std::chrono::microseconds;
    ScriptCall call{.keys = {}, .arguments = {}, .follow_up = wire::follow_up};
    call.arguments.reserve(count + 1);
    std::string& head = call.arguments.emplace_back(1, static_cast<char>(command));
    const std::optional<Duration> now = time ? time : context.now;
    const auto reading = std::chrono::floor<microseconds>(now.value_or(Duration{})).count();
    wire::put(head, now ? std::clamp<std::int64_t>(reading, 0, 2 * wire::max_number) : -1);
    wire::put(head, context.expiry_margin.count());
    const Duration length = std::min<Duration>(block, microseconds{wire::max_number});
    wire::put(head, std::chrono::ceil<microseconds>(length).count());
    head.push_back(time ? '\0' : '\1');
    head.push_back(context.takes_over ? '\1' : '\0');
    for_each_rule(rule, [&](const auto& limit, std::size_t index) {
      std::string& bytes = call.arguments.emplace_back();
      bytes.reserve(80);
      wire::put_rule(bytes, limit);
      const bool is_invalid = command == ScriptCommand::peek && costs[index] > limit.capacity();
      wire::put(bytes, is_invalid ? 0 : std::clamp<Cost>(costs[index], 0, 2 * wire::max_number));
      wire::put(bytes, reserved[index]);
      wire::put(bytes, static_cast<std::int64_t>(receipt.tickets[index].generation));
      wire::put(bytes, static_cast<std::int64_t>(receipt.tickets[index].serial));
      wire::put(bytes, ahead[index]);
      wire::put(bytes, context.generation);
      wire::put_boundaries(bytes, limit, now);
      call.is_refund |= command == ScriptCommand::settle && costs[index] < reserved[index];
    });
    name_keys(call, context);
    return call;
  }

  /// Nothing if the reply is not the script's. `PlainReply` and `LimitReply` say what it holds.
  [[nodiscard]] std::optional<ScriptAnswer<count>> decode(std::string_view reply) const {
    const bool is_plain =
        count == 1 && command == ScriptCommand::acquire && reply.size() == wire::PlainReply::size;
    if (!is_plain && reply.size() != wire::LimitReply::first + count * wire::LimitReply::size) {
      return {};
    }
    const auto take_time = [&] {
      return to_duration(std::chrono::microseconds{wire::take(reply)});
    };
    ScriptAnswer<count> answer{.summary = {.change = Change::recorded}, .is_charged = is_plain};
    Summary<count>& summary = answer.summary;
    if (!is_plain) {
      answer.clash = {static_cast<Clash::Kind>(wire::take(reply)), take_time()};
      summary.delay = {take_time(), take_time()};
      summary.granted = wire::take(reply);
    }
    for_each_rule(rule, [&](const auto& limit, std::size_t index) {
      Decision& decision = summary.limits[index];
      const Duration wait = is_plain ? Duration{} : take_time();
      summary.used_each[index] = wire::take(reply);
      const Cost room = limit.capacity() - summary.used_each[index];
      judge_cost(decision, costs[index], limit.capacity(), [&] { return wait; });
      decision.limit_index = static_cast<int>(index);
      decision.limit = limit.capacity();
      decision.remaining = std::max<Cost>(room, 0);
      decision.reset_after = take_time();
      summary.used = std::max(summary.used, rule.capacity() - room);
      summary.receipt.tickets[index].generation = as_unsigned(wire::take(reply));
      summary.receipt.tickets[index].serial = as_unsigned(wire::take(reply));
      if (!is_plain) {
        const Cost admitted = wire::take(reply);
        answer.is_charged |= admitted > 0;
        if (command == ScriptCommand::lease && admitted > 0) {
          answer.leased[index] = admitted - costs[index];
        }
        answer.next_wait[index] = take_time();
      }
      const Duration window = take_time();
      decision.window = window.count() != 0 ? window : limit.window();
    });
    return answer;
  }

 private:
  /// Every key that the script may touch, in the order of lua/common.hpp.
  void name_keys(ScriptCall& call, const ScriptContext& context) const {
    const std::string tag = wire::tag_of(context.prefix, key, context.is_secret);
    call.keys.reserve(3 * count);
    for (std::size_t index = 0; index < count; ++index) {
      call.keys.push_back(wire::key_name(context.prefix, tag, index));
    }
    for (std::size_t index = 0; index < count; ++index) {
      if (command != ScriptCommand::reset) {
        call.keys.push_back(wire::side_name(call.keys[index], call.arguments[index + 1].front()));
        continue;
      }
      for (const int algorithm : wire::stored_numbers(std::type_identity<AnyAlgorithm>{})) {
        call.keys.push_back(wire::side_name(call.keys[index], algorithm));
      }
    }
    const bool has_former =
        context.is_secret ? context.has_plain_name : key.size() > longest_whole_key;
    for (std::size_t index = 0; has_former && index < count; ++index) {
      call.keys.push_back(wire::key_name(context.prefix, wire::whole_tag(key), index));
    }
    call.optional_keys = call.keys.size() - count;
  }
};

/// One call of a single limit, and whether its denial leaves the other calls alone.
struct CallPart {
  ScriptCall call;
  bool is_shadow = false;
};

/// One script that charges all of these calls or none. Its reply is theirs, one after the other.
inline ScriptCall together(std::span<CallPart> parts) {
  if (parts.size() == 1) return std::move(parts.front().call);
  ScriptCall all{.keys = {},
                 .arguments = {parts.front().call.arguments.front()},
                 .follow_up = wire::follow_up};
  all.arguments.front().front() = static_cast<char>(ScriptCommand::together);
  std::size_t names_each = 0;
  for (auto& [call, is_shadow] : parts) {
    const char command = call.arguments.front().front();
    all.arguments.front().push_back(
        static_cast<char>(command + (is_shadow ? wire::Head::is_shadow : 0)));
    all.arguments.push_back(std::move(call.arguments.back()));
    names_each = std::max(names_each, call.keys.size());
  }
  // A key with no former name stands for that itself.
  for (std::size_t name = 0; name < names_each; ++name) {
    for (const CallPart& part : parts) {
      all.keys.push_back(part.call.keys[name < part.call.keys.size() ? name : 0]);
    }
  }
  all.optional_keys = all.keys.size() - parts.size();
  return all;
}

}  // namespace sluice::detail
