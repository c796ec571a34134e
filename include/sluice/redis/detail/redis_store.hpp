#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/decision.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/redis/detail/denial_cache.hpp>
#include <sluice/redis/detail/outage_fallback.hpp>
#include <sluice/redis/detail/script_caller.hpp>
#include <sluice/redis/detail/script_request.hpp>
#include <sluice/redis/redis_limiter_options.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The `Store` whose states live in Redis. The server cannot run C++, so it runs each operation's
/// twin in Lua, and the operation reads its outcome from the reply.
template <class A, class Client>
class RedisStore {
  using Request = ScriptRequest<A>;
  using Result = typename ScriptCaller<A, Client>::Result;

 public:
  using Algorithm = A;
  using Clock = std::chrono::system_clock;  // as the server's is

  static constexpr bool never_throws = false;
  static constexpr Cost usage_ceiling = wire::max_number;

  RedisStore(Client client, const A& rule, const RedisLimiterOptions<A>& options)
      : rule_{checked(rule)},
        script_{std::move(client), options},
        fallback_{rule, options},
        denials_{options.remembered_denials, options.now} {}

  template <class Operation>
  typename Operation::Outcome run(const Operation& operation, const A* own_rule,
                                  std::string_view key) {
    const A default_rule = rule();
    const A& call_rule = own_rule != nullptr ? *own_rule : default_rule;
    const auto fall_back = [&] { return fallback_.run(operation, own_rule, default_rule, key); };
    using enum OperationKind;
    constexpr OperationKind kind = Operation::kind;

    if constexpr (kind == settle || kind == release) {
      if (operation.receipt.is_from_fallback) {
        Operation local = operation;
        local.receipt.is_from_fallback = false;
        return fallback_.run(local, own_rule, default_rule, key);
      }
    }
    if constexpr (kind == release) {
      return Change::recorded;  // Redis keeps no list of open permits.
    } else if constexpr (PlainOperation<Operation> || kind == reserve) {
      const Request request = Request::of(operation, call_rule, key);
      const auto cached = denials_.look_up(request);
      const Result result = cached.denial ? cached.denial : script_.call(request);
      if (!cached.denial && result) denials_.store(request, *result, cached);
      return result ? operation.outcome(*result) : fall_back();
    } else {
      const Request request = Request::of(operation, call_rule, key);
      if (kind == settle && request.costs == request.reserved) return Change::recorded;
      const bool is_recorded = script_.call(request).has_value();
      denials_.forget(key);
      // A block always reaches the local limiter, so that it holds in a later outage too.
      if (kind == block || (kind == charge && !is_recorded)) fall_back();
      return Change{is_recorded};
    }
  }

  /// One `Acquire` for each key, pipelined.
  template <class Amount>
  std::vector<Decision> run_batch(std::span<const std::pair<std::string_view, Amount>> calls,
                                  const A* own_rule) {
    const A default_rule = rule();
    std::vector<typename DenialCache<A>::Lookup> cached;
    std::vector<Request> requests;
    for (const auto& [key, amount] : calls) {
      Request request =
          Request::of(Acquire<Amount>{amount}, own_rule != nullptr ? *own_rule : default_rule, key);
      if (sign_of(amount) == 0) request.command = ScriptCommand::peek;
      cached.push_back(denials_.look_up(request));
      if (!cached.back().denial) requests.push_back(std::move(request));
    }
    const std::vector<Result> results = script_.call_each(requests);

    std::vector<Decision> decisions;
    decisions.reserve(calls.size());
    for (std::size_t index = 0, sent = 0; index < calls.size(); ++index) {
      const auto& [key, amount] = calls[index];
      const bool was_sent = !cached[index].denial;
      const Result& result = was_sent ? results[sent++] : cached[index].denial;
      if (was_sent && result) denials_.store(requests[sent - 1], *result, cached[index]);
      if (result) {
        decisions.push_back(Acquire<Amount>{amount}.outcome(*result));
      } else if (sign_of(amount) == 0) {
        decisions.push_back(fallback_.run(Peek<Amount>{amount}, own_rule, default_rule, key));
      } else {
        decisions.push_back(fallback_.run(Acquire<Amount>{amount}, own_rule, default_rule, key));
      }
    }
    return decisions;
  }

  bool reset(std::string_view key) {
    const bool is_done = script_.call({ScriptCommand::reset, key, rule()}).has_value();
    denials_.forget(key);
    fallback_.reset(key);
    return is_done;
  }

  /// Each key moves to the rule with its next call, as it does to a call's own.
  void reconfigure(const A& rule) {
    const std::lock_guard guard{mutex_};
    fallback_.reconfigure(checked(rule));
    rule_ = rule;
  }

  [[nodiscard]] A rule() {
    const std::lock_guard guard{mutex_};
    return rule_;
  }

 private:
  /// Encoding refuses a rule that Redis cannot hold.
  static const A& checked(const A& rule) {
    static_cast<void>(Request{ScriptCommand::peek, {}, rule}.encode({}));
    return rule;
  }

  std::mutex mutex_;  // guards the rule
  A rule_;
  ScriptCaller<A, Client> script_;
  OutageFallback<A> fallback_;
  DenialCache<A> denials_;
};

}  // namespace sluice::detail
