#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/refuse.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/permit.hpp>
#include <sluice/redis/detail/denial_memory.hpp>
#include <sluice/redis/detail/exchange.hpp>
#include <sluice/redis/detail/remote_store.hpp>
#include <sluice/redis/detail/stand_in.hpp>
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

/// The keys of a batch: a range of strings or of views, but not of strings made on the fly.
template <class T>
concept KeyRange = std::ranges::forward_range<const T> &&
    detail::LastingText<std::ranges::range_reference_t<const T>>;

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
  RedisLimiter(Client client, const A& rule, const Options& options = {})
      : rule_{rule},
        store_{std::move(client), options},
        stand_in_{rule, options},
        denials_{options.remembered_denials, options.now} {
    static_cast<void>(question(Operation::peek, {}, 0, rule).encode({}));
  }

  RedisLimiter(const RedisLimiter&) = delete;
  RedisLimiter& operator=(const RedisLimiter&) = delete;
  ~RedisLimiter() = default;

  [[nodiscard]] bool allow(KeyView key) { return try_acquire(key).allowed; }
  [[nodiscard]] bool allow(KeyView key, const A& rule) { return try_acquire(key, 1, rule).allowed; }

  template <CostFor<A> N = CostOf<A>>
  [[nodiscard]] bool allow_n(KeyView key, N cost) {
    return try_acquire(key, cost).allowed;
  }

  template <CostFor<A> N = CostOf<A>>
  [[nodiscard]] bool allow_n(KeyView key, N cost, const A& rule) {
    return try_acquire(key, cost, rule).allowed;
  }

  Decision try_acquire(KeyView key) { return try_acquire(key, 1); }

  template <CostFor<A> N = CostOf<A>>
  Decision try_acquire(KeyView key, N cost) {
    return try_acquire(key, cost, rule_);
  }

  template <CostFor<A> N = CostOf<A>>
  Decision try_acquire(KeyView key, N cost, const A& rule) {
    const Question asked = question(Operation::acquire, key, cost, rule);
    const detail::Recollection known = denials_.recall(asked);
    return known.denial ? *known.denial : conclude(asked, store_.ask(asked), known);
  }

  /// `try_acquire(key, cost)` for each key in turn, pipelined. Each is decided by itself.
  template <KeyRange Keys, CostFor<A> N = CostOf<A>>
  [[nodiscard]] std::vector<Decision> try_acquire_batch(const Keys& keys, N cost) {
    return acquire_each(keys, [&] { return cost; });
  }

  template <KeyRange Keys>
  [[nodiscard]] std::vector<Decision> try_acquire_batch(const Keys& keys) {
    return try_acquire_batch(keys, 1);
  }

  /// With a cost for each key. It refuses any other number of costs.
  template <KeyRange Keys, std::ranges::forward_range Amounts>
  [[nodiscard]] std::vector<Decision> try_acquire_batch(
      const Keys& keys,
      const Amounts& costs) requires CostFor<std::ranges::range_value_t<Amounts>, A> {
    if (std::ranges::distance(keys) != std::ranges::distance(costs)) {
      detail::refuse("a batch needs as many costs as keys");
    }
    auto next = std::ranges::begin(costs);
    return acquire_each(keys, [&] { return *next++; });
  }

  Decision peek(KeyView key) const { return peek(key, 1); }

  template <CostFor<A> N = CostOf<A>>
  Decision peek(KeyView key, N cost) const {
    return peek(key, cost, rule_);
  }

  template <CostFor<A> N = CostOf<A>>
  Decision peek(KeyView key, N cost, const A& rule) const {
    const Question asked = question(Operation::peek, key, cost, rule);
    const Answer answer = store_.ask(asked);
    return answer ? answer->decision() : stand_in_.decide(asked);
  }

  /// What `peek(key, 0)` would say of each limit of an `AllOf`, were it alone.
  [[nodiscard]] std::array<Decision, limit_count<A>> peek_each(KeyView key) const {
    const Answer answer = look_at(key);
    return answer ? answer->each_decision() : stand_in_.peek_each(key);
  }

  /// What is left of the key's quota. Unlike `peek`, it cannot say that the store did not answer.
  [[nodiscard]] Cost remaining(KeyView key) const {
    return std::ranges::min(peek_each(key), {}, &Decision::remaining).remaining;
  }

  /// The cost that counts against the key now; if the store does not answer, what counts locally.
  [[nodiscard]] Cost used(KeyView key) const {
    const Answer answer = look_at(key);
    return answer ? rule_.capacity() - answer->least_room : stand_in_.used(key);
  }

  Permit<> try_reserve(KeyView key) { return try_reserve(key, 1); }

  /// Dropping the permit, or settling it at the cost reserved, takes no round trip.
  template <CostFor<A> N = CostOf<A>>
  PermitFor<N> try_reserve(KeyView key, N cost) {
    return try_reserve(key, cost, rule_);
  }

  template <CostFor<A> N = CostOf<A>>
  PermitFor<N> try_reserve(KeyView key, N cost, const A& rule) {
    const Question asked = question(Operation::reserve, key, cost, rule);
    const detail::Recollection known = denials_.recall(asked);
    if (known.denial) return {*known.denial, nullptr};
    auto permit = std::make_unique<RemotePermit<detail::AmountOf<N>>>(*this, asked);
    const Answer answer = store_.ask(asked);
    if (!answer) return stand_in_.reserve(asked, detail::to_amount(cost));
    permit->tickets = answer->tickets;
    return {conclude(asked, answer, known), std::move(permit)};
  }

  /// Counts a cost that was spent anyway, even past the limit. A negative cost changes nothing.
  template <CostFor<A> N = CostOf<A>>
  bool charge(KeyView key, N cost) {
    return charge(key, cost, rule_);
  }

  template <CostFor<A> N = CostOf<A>>
  bool charge(KeyView key, N cost, const A& rule) {
    const Question asked = question(Operation::charge, key, cost, rule);
    return detail::sign_of(asked.costs) <= 0 || tell(asked);
  }

  /// Denies the key with `Reason::blocked` for this long, up to 71 years. It never shortens a
  /// block.
  template <ChronoDuration D>
  bool block_for(KeyView key, D length) {
    const Duration block = detail::to_duration(length);
    return block.count() <= 0 ||
           tell({.operation = Operation::block, .key = key, .rule = rule_, .block = block});
  }

  /// Forgives one key, whatever it holds.
  bool reset(KeyView key) { return tell({Operation::reset, key, rule_}); }

  [[nodiscard]] A rule() const { return rule_; }

 private:
  template <class Amount>
  struct RemotePermit final : Reservation<Amount> {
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

  Answer look_at(KeyView key) const { return store_.ask({Operation::peek, key, rule_}); }

  template <class Keys, class NextCost>
  std::vector<Decision> acquire_each(const Keys& keys, NextCost next_cost) {
    std::vector<detail::Recollection> known;
    std::vector<Question> asked;
    for (const KeyView key : keys) {
      const Question next = question(Operation::acquire, key, next_cost(), rule_);
      known.push_back(denials_.recall(next));
      if (!known.back().denial) asked.push_back(next);
    }
    const std::vector<Answer> answers = store_.ask_each(asked);
    std::vector<Decision> decisions;
    decisions.reserve(known.size());
    std::size_t index = 0;
    for (const detail::Recollection& each : known) {
      decisions.push_back(each.denial ? *each.denial
                                      : conclude(asked[index], answers[index], each));
      if (!each.denial) ++index;
    }
    return decisions;
  }

  Decision conclude(const Question& asked, const Answer& answer,
                    const detail::Recollection& known) {
    if (!answer) return stand_in_.decide(asked);
    const Decision decision = answer->decision();
    denials_.note(asked, decision, known);
    return decision;
  }

  bool tell(const Question& asked) {
    const bool is_done = store_.tell(asked);
    denials_.forget(asked.key);
    stand_in_.follow(asked, is_done);
    return is_done;
  }

  A rule_;
  mutable detail::RemoteStore<A, Client> store_;
  mutable detail::StandIn<A> stand_in_;
  detail::DenialMemory<A> denials_;
};

template <class Client>
RedisLimiter(Client, Rate, const RedisLimiterOptions<RingWindow>& = {})
    -> RedisLimiter<RingWindow, Client>;

}  // namespace sluice
