#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/redis/denial_memory.hpp>
#include <sluice/detail/redis/exchange.hpp>
#include <sluice/detail/redis/remote_store.hpp>
#include <sluice/detail/redis/stand_in.hpp>
#include <sluice/detail/saturate.hpp>
#include <sluice/permit.hpp>
#include <sluice/redis/redis_limiter_options.hpp>
#include <sluice/redis/script_runner.hpp>
#include <sluice/units.hpp>

namespace sluice {

class RedisClient;

namespace detail {

/// Text that outlives the loop that reads it, as a string made on the fly does not.
template <class T>
concept LastingText = std::convertible_to<T, std::string_view> &&
    (std::is_lvalue_reference_v<T> || std::is_trivially_copyable_v<T>);

}  // namespace detail

/// One limit for each key, shared by every process that uses the same Redis and prefix. It decides
/// as a `KeyedLimiter<std::string, A>` does, to the microsecond and on the server's clock. Each
/// call is one atomic script and one round trip. Any thread may make any call.
///
/// The calls that return `bool` without deciding return false if the store did not answer.
template <LimitAlgorithm A = RingWindow, class Client = RedisClient>
class RedisLimiter {
  static_assert(
      detail::has_script<A>,
      "sluice: Redis has scripts for the five algorithms, AnyAlgorithm and AllOf of those.");
  static_assert(ScriptRunner<Client>,
                "sluice: a client needs run(script, call). See ScriptRunner.");

  using Listed = detail::ListedCost<A>;
  using Operation = detail::Operation;
  using Question = detail::Question<A>;
  using Answer = std::optional<detail::Answer<A>>;

 public:
  using Key = std::string;
  using KeyView = std::string_view;
  using Algorithm = A;
  using Options = RedisLimiterOptions<A>;

  /// It does not connect. It refuses a window or an offset that is no whole number of microseconds,
  /// as does a call that brings such a rule.
  RedisLimiter(Client client, const A& algorithm, const Options& options = {})
      : algorithm_{algorithm},
        store_{std::move(client), options},
        stand_in_{algorithm, options},
        denials_{options.remembered_denials} {
    static_cast<void>(question(Operation::peek, {}, 0, algorithm).encode({}));
  }

  RedisLimiter(const RedisLimiter&) = delete;
  RedisLimiter& operator=(const RedisLimiter&) = delete;
  ~RedisLimiter() = default;

  [[nodiscard]] bool allow(KeyView key) { return try_acquire(key).allowed; }
  [[nodiscard]] bool allow(KeyView key, const A& rule) { return try_acquire(key, 1, rule).allowed; }

  template <CostFor<A> N = Listed>
  [[nodiscard]] bool allow_n(KeyView key, N cost) {
    return try_acquire(key, cost).allowed;
  }

  template <CostFor<A> N = Listed>
  [[nodiscard]] bool allow_n(KeyView key, N cost, const A& rule) {
    return try_acquire(key, cost, rule).allowed;
  }

  Decision try_acquire(KeyView key) { return try_acquire(key, 1); }

  template <CostFor<A> N = Listed>
  Decision try_acquire(KeyView key, N cost) {
    return try_acquire(key, cost, algorithm_);
  }

  template <CostFor<A> N = Listed>
  Decision try_acquire(KeyView key, N cost, const A& rule) {
    const Question asked = question(Operation::acquire, key, cost, rule);
    const Duration now = local_time();
    if (const std::optional<Decision> denial = recall(asked, now)) return *denial;
    return conclude(asked, store_.ask(asked), now);
  }

  /// `try_acquire(key, cost)` for each key in turn, pipelined. Each is decided by itself.
  template <std::ranges::forward_range Keys, CostFor<A> N = Listed>
  [[nodiscard]] std::vector<Decision> try_acquire_batch(const Keys& keys, N cost) requires
      detail::LastingText<std::ranges::range_reference_t<const Keys>> {
    const Duration now = local_time();
    std::vector<Decision> decisions;
    std::vector<Question> asked;
    std::vector<std::size_t> places;
    for (const KeyView key : keys) {
      const Question next = question(Operation::acquire, key, cost, algorithm_);
      const std::optional<Decision> denial = recall(next, now);
      if (!denial) {
        asked.push_back(next);
        places.push_back(decisions.size());
      }
      decisions.push_back(denial.value_or(Decision{}));
    }
    const std::vector<Answer> answers = store_.ask_each(asked);
    for (std::size_t index = 0; index < asked.size(); ++index) {
      decisions[places[index]] = conclude(asked[index], answers[index], now);
    }
    return decisions;
  }

  Decision peek(KeyView key) const { return peek(key, 1); }

  template <CostFor<A> N = Listed>
  Decision peek(KeyView key, N cost) const {
    return peek(key, cost, algorithm_);
  }

  template <CostFor<A> N = Listed>
  Decision peek(KeyView key, N cost, const A& rule) const {
    const Question asked = question(Operation::peek, key, cost, rule);
    const Answer answer = store_.ask(asked);
    return answer ? answer->decision() : stand_in_.decide(asked);
  }

  Permit<> try_reserve(KeyView key) { return try_reserve(key, 1); }

  /// Dropping the permit, or settling it at the cost reserved, takes no round trip.
  template <CostFor<A> N = Listed>
  Permit<detail::AmountOf<N>> try_reserve(KeyView key, N cost) {
    return try_reserve(key, cost, algorithm_);
  }

  template <CostFor<A> N = Listed>
  Permit<detail::AmountOf<N>> try_reserve(KeyView key, N cost, const A& rule) {
    const Question asked = question(Operation::reserve, key, cost, rule);
    const Duration now = local_time();
    if (const std::optional<Decision> denial = recall(asked, now)) return {*denial, nullptr};
    auto permit = std::make_unique<RemotePermit<detail::AmountOf<N>>>(*this, asked);
    const Answer answer = store_.ask(asked);
    if (!answer) return stand_in_.reserve(asked, detail::to_amount(cost));
    permit->tickets = answer->tickets;
    return {conclude(asked, answer, now), std::move(permit)};
  }

  /// Counts a cost that was spent anyway, even past the limit. A negative cost changes nothing.
  template <CostFor<A> N = Listed>
  bool charge(KeyView key, N cost) {
    return charge(key, cost, algorithm_);
  }

  template <CostFor<A> N = Listed>
  bool charge(KeyView key, N cost, const A& rule) {
    const Question asked = question(Operation::charge, key, cost, rule);
    return detail::sign_of(asked.costs) <= 0 || tell(asked);
  }

  /// Denies the key with `Reason::blocked` for this long, up to 71 years. It never shortens a
  /// block.
  template <class Rep, class Period>
  bool block_for(KeyView key, std::chrono::duration<Rep, Period> length) {
    const Duration block = detail::to_duration(length);
    return block.count() <= 0 ||
           tell({.operation = Operation::block, .key = key, .rule = algorithm_, .block = block});
  }

  /// Forgives one key, whatever it holds.
  bool reset(KeyView key) { return tell({Operation::reset, key, algorithm_}); }

  [[nodiscard]] A algorithm() const { return algorithm_; }

 private:
  template <class Amount>
  struct RemotePermit final : detail::Reservation<Amount> {
    RemotePermit(RedisLimiter& owner, const Question& asked)
        : limiter{&owner}, key{asked.key}, rule{asked.rule}, reserved{asked.costs} {}

    bool settle(const Amount& actual) override {
      Question asked = question(Operation::settle, key, actual, rule);
      asked.reserved = reserved;
      asked.tickets = tickets;
      return asked.costs == reserved || limiter->tell(asked);
    }

    RedisLimiter* limiter;
    std::string key;
    A rule;
    Costs<Question::count> reserved;
    std::array<detail::Ticket, Question::count> tickets{};
  };

  template <class N>
  static Question question(Operation operation, KeyView key, N cost, const A& rule) {
    Question result{operation, key, rule};
    for (std::size_t index = 0; index < Question::count; ++index) {
      result.costs[index] = detail::cost_at(detail::to_amount(cost), index);
    }
    return result;
  }

  [[nodiscard]] Duration local_time() const {
    if (!denials_.is_on()) return {};
    return store_.options().now
               ? store_.options().now()
               : detail::to_duration(std::chrono::steady_clock::now().time_since_epoch());
  }

  std::optional<Decision> recall(const Question& asked, Duration now) {
    return denials_.is_on() ? denials_.recall(asked, now) : std::nullopt;
  }

  Decision conclude(const Question& asked, const Answer& answer, Duration asked_at) {
    if (!answer) return stand_in_.decide(asked);
    const Decision decision = answer->decision();
    if (denials_.is_on()) denials_.note(asked, decision, asked_at);
    return decision;
  }

  bool tell(const Question& asked) {
    const bool is_done = store_.tell(asked);
    denials_.forget(asked.key);
    stand_in_.follow(asked, is_done);
    return is_done;
  }

  A algorithm_;
  mutable detail::RemoteStore<A, Client> store_;
  mutable detail::StandIn<A> stand_in_;
  detail::DenialMemory<A> denials_;
};

template <class Client>
RedisLimiter(Client, Rate, const RedisLimiterOptions<RingWindow>& = {})
    -> RedisLimiter<RingWindow, Client>;

}  // namespace sluice
