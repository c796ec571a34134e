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

#include <sluice/base/call_back.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/base/fork_handler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/redis/detail/clash_detector.hpp>
#include <sluice/redis/detail/error_reporter.hpp>
#include <sluice/redis/detail/local_answers.hpp>
#include <sluice/redis/detail/outage_fallback.hpp>
#include <sluice/redis/detail/script_caller.hpp>
#include <sluice/redis/detail/script_request.hpp>
#include <sluice/redis/redis_limiter_options.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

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
  using Refunds = typename LocalAnswers<A>::Refunds;

 public:
  using Algorithm = A;
  using Clock = std::chrono::system_clock;  // as the server's is

  static constexpr bool never_throws = false;
  static constexpr Cost usage_ceiling = wire::max_number;
  static constexpr bool is_async = AsyncScriptRunner<Client>;

  RedisStore(Client client, const A& rule, const RedisLimiterOptions<A>& options)
      : rule_{checked(rule)},
        script_{std::move(client), options},
        errors_{options.on_error, options.prefix, options.now},
        fallback_{rule, options},
        local_{options},
        clashes_{options.now} {}

  RedisStore(const RedisStore&) = delete;
  RedisStore& operator=(const RedisStore&) = delete;
  /// The last refunds block, since this may be the thread that would have to run their callbacks.
  ~RedisStore() {
    script_.wait_for_calls();
    try_quietly([&] { give_back_and_wait(local_.take_all_leases()); });
  }

  template <class Operation>
  typename Operation::Outcome run(const Operation& operation, const A* own_rule,
                                  std::string_view key) {
    if constexpr (Operation::kind == OperationKind::release) {
      // Redis keeps no list of open permits.
      if (!operation.receipt.is_from_fallback) return Change::recorded;
      return run_without_redis(operation, own_rule, key);
    } else {
      const Call call = prepare(operation, own_rule, key);
      if (!call.needs_script) return conclude_locally(operation, call);
      return conclude(operation, call, script_.call(call.request));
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
      const Call& call = calls[index];
      decisions.push_back(call.needs_script ? conclude(operation, call, *result++)
                                            : conclude_locally(operation, call));
    }
    return decisions;
  }

  /// `done` gets the outcome, inside this call if that needs no script. It may be move-only.
  template <class Operation, class Done>
  void run_async(const Operation& operation, const A* own_rule, std::string_view key, Done done) {
    const Call call = prepare(operation, own_rule, key);
    if (!call.needs_script) {
      return call_back(
          [callback = std::move(done), outcome = conclude_locally(operation, call)]() mutable {
            callback(outcome);
          });
    }
    struct Pending {
      Call call;
      std::string key;
      Done done;
    };
    const auto pending =
        std::make_shared<Pending>(Pending{call, std::string{key}, std::move(done)});
    pending->call.request.key = pending->key;
    pending->call.can_throw = false;
    script_.call_async(pending->call.request, [this, operation, pending](const Result& result) {
      pending->done(conclude(operation, pending->call, result));
    });
  }

  bool reset(std::string_view key) {
    const Result result = script_.call({ScriptCommand::reset, key, rule()});
    local_.forget(key);
    {
      const std::lock_guard guard{mutex_};
      fallback_.reset(key);
    }
    if (result.error) errors_.report(*result.error);
    return !result.error;
  }

  /// Each key moves to the rule with its next call, as it does to a call's own.
  void reconfigure(const A& rule) {
    const std::lock_guard guard{mutex_};
    fallback_.reconfigure(checked(rule));
    if (!(rule_ == rule)) clashes_.note_reconfigure();
    script_.note_rules(rule_, rule);
    rule_ = rule;
  }

  [[nodiscard]] A rule() {
    const std::lock_guard guard{mutex_};
    return rule_;
  }

  /// For keys that blocks keep alive under an old rule, which would pass for another limiter's.
  void ignore_other_rules() noexcept { clashes_.note_own_rule(); }

  /// An operation between `prepare` and its conclusion.
  struct Call {
    Request request;
    bool has_own_rule;
    bool needs_script = true;
    /// Whether the caller is there to take an exception from `on_error`.
    bool can_throw = true;
    Duration started_at{};
    typename LocalAnswers<A>::Lookup known{};
  };

  // A policy sends the requests of several stores as one script, so it takes the steps itself.

  template <class Operation>
  Call prepare(const Operation& operation, const A* own_rule, std::string_view key) {
    const A default_rule = rule();
    const A& call_rule = own_rule != nullptr ? *own_rule : default_rule;
    Call call{Request::of(operation, call_rule, key), own_rule != nullptr};
    if constexpr (Operation::kind == OperationKind::settle) {
      call.needs_script =
          !operation.receipt.is_from_fallback && call.request.costs != call.request.reserved;
    } else {
      Refunds refunds;
      call.known = local_.look_up(call.request, refunds);
      call.needs_script = !call.known.answer;
      if (!refunds.empty()) give_back(refunds);
    }
    if (call.has_own_rule && !(call_rule == default_rule)) {
      clashes_.note_own_rule();
      script_.note_rules(default_rule, call_rule);
    }
    if (call.needs_script) call.started_at = clashes_.start_call();
    return call;
  }

  [[nodiscard]] ScriptCaller<A, Client>& script() noexcept { return script_; }

  /// A call that clashed has been charged, so no exception may take the place of its outcome.
  void report(const Call& call, const Result& result) {
    if (result.error && call.can_throw) return errors_.report(*result.error);
    const auto error =
        result.error ? result.error : clashes_.check(result.answer.clash, call.started_at);
    if (error) errors_.report_without_throwing(*error);
  }

  /// As `WhenUnavailable` says. Its decisions have yet to be blamed on the store.
  template <class Operation>
  typename Operation::Outcome run_without_redis(const Operation& operation, const A* own_rule,
                                                std::string_view key) {
    const std::lock_guard guard{mutex_};
    return fallback_.run(operation, own_rule, rule_, key);
  }

 private:
  /// The outcome of a call that needs no script.
  template <class Operation>
  typename Operation::Outcome conclude_locally(const Operation& operation, const Call& call) {
    if constexpr (Operation::kind == OperationKind::settle) {
      return operation.receipt.is_from_fallback ? fall_back(operation, call) : Change::recorded;
    } else {
      return operation.outcome(*call.known.answer);
    }
  }

  template <class Operation>
  typename Operation::Outcome conclude(const Operation& operation, const Call& call,
                                       const Result& result) {
    using enum OperationKind;
    constexpr OperationKind kind = Operation::kind;
    if (call.request.command == ScriptCommand::lease) {
      local_.renew(call.request, result.error ? nullptr : &result.answer);
    }
    report(call, result);
    if constexpr (kind <= reserve) {
      if (result.error) return fall_back(operation, call);
      Summary summary = result.answer.summary;
      for (std::size_t index = 0; index < limit_count<A>; ++index) {
        summary.limits[index].remaining += result.answer.leased[index];
      }
      local_.remember(call.request, summary, call.known);
      return operation.outcome(summary);
    } else {
      local_.forget(call.request.key);
      // A block always reaches the local limiter, so that it holds in a later outage too.
      if (kind == block || (kind == charge && result.error)) fall_back(operation, call);
      return Change{!result.error};
    }
  }

  template <class Operation>
  typename Operation::Outcome fall_back(const Operation& operation, const Call& call) {
    const A* own_rule = call.has_own_rule ? &call.request.rule : nullptr;
    typename Operation::Outcome outcome = run_without_redis(operation, own_rule, call.request.key);
    for_each_decision(outcome, blame_store);
    return outcome;
  }

  /// It waits for the server only if the client has no other way.
  void give_back(const Refunds& refunds) {
    if constexpr (is_async) {
      for (const Request& request : requests_of(refunds)) {
        script_.call_async(request, [this](const Result& result) { check_refund(result); });
      }
    } else {
      give_back_and_wait(refunds);
    }
  }

  void give_back_and_wait(const Refunds& refunds) {
    for (const Result& result : script_.call_each(requests_of(refunds))) {
      check_refund(result);
    }
  }

  static std::vector<Request> requests_of(const Refunds& refunds) {
    std::vector<Request> requests;
    for (const auto& [key, request] : refunds) {
      requests.emplace_back(request).key = key;
    }
    return requests;
  }

  void check_refund(const Result& result) noexcept {
    if (result.error) errors_.report_without_throwing(*result.error);
  }

  /// Encoding refuses a rule that Redis cannot hold.
  static const A& checked(const A& rule) {
    static_cast<void>(Request{ScriptCommand::peek, {}, rule}.encode({}));
    return rule;
  }

  std::mutex mutex_;  // guards the rule and the fallback, so that no `fork` finds either in use
  A rule_;
  ScriptCaller<A, Client> script_;
  ErrorReporter errors_;
  OutageFallback<A> fallback_;
  LocalAnswers<A> local_;
  ClashDetector clashes_;
  ForkHandler fork_handler_{[this] { mutex_.lock(); }, [this](bool) { mutex_.unlock(); }};
};

}  // namespace sluice::detail
