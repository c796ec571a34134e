#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/decision.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/redis/detail/denial_cache.hpp>
#include <sluice/redis/detail/error_reporter.hpp>
#include <sluice/redis/detail/outage_fallback.hpp>
#include <sluice/redis/detail/script_caller.hpp>
#include <sluice/redis/detail/script_request.hpp>
#include <sluice/redis/redis_limiter_options.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The `Store` whose states live in Redis. The server cannot run C++, so it runs each operation's
/// twin in Lua, and the operation reads its outcome from the reply.
///
/// A call takes three steps, of which only the second differs between the blocking, the batch and
/// the asynchronous form: `prepare` a request, send it, and `conclude` from its result.
template <class A, class Client>
class RedisStore {
  using Request = ScriptRequest<A>;
  using Result = typename ScriptCaller<A, Client>::Result;

 public:
  using Algorithm = A;
  using Clock = std::chrono::system_clock;  // as the server's is

  static constexpr bool never_throws = false;
  static constexpr Cost usage_ceiling = wire::max_number;
  static constexpr bool is_async = AsyncScriptRunner<Client>;

  RedisStore(Client client, const A& rule, const RedisLimiterOptions<A>& options)
      : rule_{checked(rule)},
        script_{std::move(client), options},
        errors_{options.on_error, options.prefix, {options.now}},
        fallback_{rule, options},
        denials_{options.remembered_denials, options.now} {}

  RedisStore(const RedisStore&) = delete;
  RedisStore& operator=(const RedisStore&) = delete;
  ~RedisStore() { script_.wait_for_calls(); }

  template <class Operation>
  typename Operation::Outcome run(const Operation& operation, const A* own_rule,
                                  std::string_view key) {
    if constexpr (Operation::kind == OperationKind::release) {
      // Redis keeps no list of open permits.
      if (!operation.receipt.is_from_fallback) return Change::recorded;
      return fallback_.run(operation, own_rule, rule(), key);
    } else {
      const Call call = prepare(operation, own_rule, key);
      if (!call.needs_script) return conclude_locally(operation, call);
      const Result result = script_.call(call.request);
      if (result.error) errors_.report(*result.error);
      return conclude(operation, call, result);
    }
  }

  /// One `Acquire` for each key, pipelined.
  template <class Amount>
  std::vector<Decision> run_batch(std::span<const std::pair<std::string_view, Amount>> batch,
                                  const A* own_rule) {
    std::vector<Call> calls;
    std::vector<Request> requests;
    for (const auto& [key, amount] : batch) {
      const Call& call = calls.emplace_back(prepare(Acquire<Amount>{amount}, own_rule, key));
      if (call.needs_script) requests.push_back(call.request);
    }
    const std::vector<Result> results = script_.call_each(requests);

    std::vector<Decision> decisions;
    decisions.reserve(batch.size());
    auto result = results.begin();
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const Acquire<Amount> operation{batch[index].second};
      if (calls[index].needs_script) {
        if (result->error) errors_.report(*result->error);
        decisions.push_back(conclude(operation, calls[index], *result++));
      } else {
        decisions.push_back(conclude_locally(operation, calls[index]));
      }
    }
    return decisions;
  }

  /// `done` gets the outcome, inside this call if that needs no script. It may be move-only.
  template <class Operation, class Done>
  void run_async(const Operation& operation, const A* own_rule, std::string_view key, Done done) {
    const Call call = prepare(operation, own_rule, key);
    if (!call.needs_script) return done(conclude_locally(operation, call));
    struct Pending {
      Call call;
      std::string key;
      Done done;
    };
    const auto pending =
        std::make_shared<Pending>(Pending{call, std::string{key}, std::move(done)});
    pending->call.request.key = pending->key;
    script_.call_async(pending->call.request, [this, operation, pending](const Result& result) {
      if (result.error) errors_.report_without_throwing(*result.error);
      pending->done(conclude(operation, pending->call, result));
    });
  }

  bool reset(std::string_view key) {
    const Result result = script_.call({ScriptCommand::reset, key, rule()});
    if (result.error) errors_.report(*result.error);
    denials_.forget(key);
    fallback_.reset(key);
    return !result.error;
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
  /// An operation between `prepare` and its conclusion.
  struct Call {
    Request request;
    A default_rule;
    bool has_own_rule;
    bool needs_script = true;
    typename DenialCache<A>::Lookup cached{};
  };

  template <class Operation>
  Call prepare(const Operation& operation, const A* own_rule, std::string_view key) {
    const A default_rule = rule();
    const A& call_rule = own_rule != nullptr ? *own_rule : default_rule;
    Call call{Request::of(operation, call_rule, key), default_rule, own_rule != nullptr};
    if constexpr (Operation::kind == OperationKind::settle) {
      call.needs_script =
          !operation.receipt.is_from_fallback && call.request.costs != call.request.reserved;
    } else {
      call.cached = denials_.look_up(call.request);
      call.needs_script = !call.cached.denial;
    }
    return call;
  }

  /// The outcome of a call that needs no script.
  template <class Operation>
  typename Operation::Outcome conclude_locally(const Operation& operation, const Call& call) {
    if constexpr (Operation::kind == OperationKind::settle) {
      return operation.receipt.is_from_fallback ? fall_back(operation, call) : Change::recorded;
    } else {
      return operation.outcome(*call.cached.denial);
    }
  }

  template <class Operation>
  typename Operation::Outcome conclude(const Operation& operation, const Call& call,
                                       const Result& result) {
    using enum OperationKind;
    constexpr OperationKind kind = Operation::kind;
    if constexpr (kind <= reserve) {
      if (result.error) return fall_back(operation, call);
      denials_.store(call.request, result.answer.summary, call.cached);
      return operation.outcome(result.answer.summary);
    } else {
      denials_.forget(call.request.key);
      // A block always reaches the local limiter, so that it holds in a later outage too.
      if (kind == block || (kind == charge && result.error)) fall_back(operation, call);
      return Change{!result.error};
    }
  }

  template <class Operation>
  typename Operation::Outcome fall_back(const Operation& operation, const Call& call) {
    const A* own_rule = call.has_own_rule ? &call.request.rule : nullptr;
    return fallback_.run(operation, own_rule, call.default_rule, call.request.key);
  }

  /// Encoding refuses a rule that Redis cannot hold.
  static const A& checked(const A& rule) {
    static_cast<void>(Request{ScriptCommand::peek, {}, rule}.encode({}));
    return rule;
  }

  std::mutex mutex_;  // guards the rule
  A rule_;
  ScriptCaller<A, Client> script_;
  ErrorReporter errors_;
  OutageFallback<A> fallback_;
  DenialCache<A> denials_;
};

}  // namespace sluice::detail
