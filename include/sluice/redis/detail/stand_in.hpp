#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/refuse.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/keyed_limiter.hpp>
#include <sluice/permit.hpp>
#include <sluice/redis/detail/exchange.hpp>
#include <sluice/redis/redis_limiter_options.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// Answers in the store's place, as `WhenUnavailable` says.
template <class A>
class StandIn {
 public:
  StandIn(const A& shared_rule, const RedisLimiterOptions<A>& options)
      : policy_{options.when_unavailable},
        shared_rule_{shared_rule},
        local_rule_{options.local.value_or(shared_rule)} {
    if (policy_ == WhenUnavailable::local) {
      local_.emplace(local_rule_, WallTime{options.now});
    } else if (options.local) {
      refuse("a local rule needs WhenUnavailable::local");
    }
  }

  Decision decide(const Question<A>& question) {
    if (!is_local(question)) return blind(question);
    return unavailable(question.operation == Operation::peek
                           ? local_->peek(question.key, amount(question), rule(question))
                           : local_->try_acquire(question.key, amount(question), rule(question)));
  }

  [[nodiscard]] std::array<Decision, limit_count<A>> peek_each(std::string_view key) const {
    std::array<Decision, limit_count<A>> decisions{};
    if (local_) {
      decisions = local_->peek_each(key);
    } else {
      PreviewEach<Cost, limit_count<A>>{decisions, 0}(shared_rule_, fresh_, {}, {});
    }
    for (Decision& each : decisions)
      each = by_policy(each, false);
    return decisions;
  }

  [[nodiscard]] Cost used(std::string_view key) const { return local_ ? local_->used(key) : 0; }

  template <class Amount>
  Permit<Amount> reserve(const Question<A>& question, const Amount& cost) {
    auto permit = std::make_unique<LocalPermit<Amount>>();
    if (!is_local(question)) return {blind(question), std::move(permit)};
    permit->inner = local_->try_reserve(question.key, cost, rule(question));
    const Decision decision = unavailable(permit->inner.decision());
    return {decision, std::move(permit)};
  }

  /// Blocks and resets always reach the local limiter, so that they hold in a later outage too.
  void follow(const Question<A>& question, bool has_reached_store) {
    if (!local_) return;
    if (question.operation == Operation::block) local_->block_for(question.key, question.block);
    if (question.operation == Operation::reset) local_->reset(question.key);
    if (question.operation == Operation::charge && !has_reached_store) {
      local_->charge(question.key, amount(question), rule(question));
    }
  }

 private:
  static constexpr Duration retry_pause = std::chrono::seconds{1};

  /// As the server's clock is, so that aligned windows stay aligned.
  struct WallTime {
    std::function<Duration()> time;

    [[nodiscard]] std::chrono::sys_time<Duration> now() const {
      return time ? std::chrono::sys_time<Duration>{time()} : std::chrono::system_clock::now();
    }
  };

  /// Settling one that nothing has counted reports false.
  template <class Amount>
  struct LocalPermit final : Reservation<Amount> {
    bool settle(const Amount& actual) override { return inner.settle(actual); }

    Permit<Amount> inner;
  };

  static CostOf<A> amount(const Question<A>& question) noexcept {
    if constexpr (Several<A>) {
      return question.costs;
    } else {
      return question.costs[0];
    }
  }

  /// Whether a cost is invalid is for the shared rule to say.
  [[nodiscard]] bool is_local(const Question<A>& question) const {
    return local_ && (question.needs_quota() || sign_of(question.costs) == 0);
  }

  [[nodiscard]] const A& rule(const Question<A>& question) const {
    return question.rule == shared_rule_ ? local_rule_ : question.rule;
  }

  /// A cost that only the local rule can never admit may fit once the store is back.
  static Decision unavailable(Decision decision) noexcept {
    if (decision.retry_after == never) decision.retry_after = retry_pause;
    decision.reason = Reason::store_unavailable;
    return decision;
  }

  /// A cost of 0 and an invalid one get their verdicts from the rule alone.
  [[nodiscard]] Decision blind(const Question<A>& question) const {
    Decision decision;
    Preview<CostOf<A>>{decision, amount(question)}(question.rule, fresh_, {}, {});
    if (decision.reason == Reason::invalid_cost) return decision;
    return by_policy(decision, question.needs_quota());
  }

  [[nodiscard]] Decision by_policy(Decision decision, bool needs_quota) const noexcept {
    decision.reason = Reason::store_unavailable;
    if (policy_ == WhenUnavailable::deny) {
      decision.allowed = !needs_quota;
      decision.remaining = 0;
      decision.reset_after = retry_pause;
      decision.retry_after = decision.allowed ? Duration{} : retry_pause;
    }
    return decision;
  }

  WhenUnavailable policy_;
  A shared_rule_;
  A local_rule_;
  std::optional<KeyedLimiter<std::string, A, WallTime>> local_;
  const typename A::State fresh_{};  // not a temporary, for the same reason as in `KeyTable`
};

}  // namespace sluice::detail
