#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <concepts>
#include <functional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/base/call_back.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/keyed/detail/keyed_calls.hpp>
#include <sluice/keyed/keyed_limiter.hpp>  // programs that include only this header may use it
#include <sluice/redis/detail/redis_store.hpp>
#include <sluice/redis/redis_limiter_options.hpp>
#include <sluice/redis/script_runner.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/slips.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

class RedisClient;

namespace detail {

/// Text that outlives the loop that reads it, as a string made on the fly does not.
template <class T>
concept LastingText = std::convertible_to<T, std::string_view> &&
    (std::is_lvalue_reference_v<T> || std::is_trivially_copyable_v<T>);

/// The base of a `RedisLimiter`. Its arguments are checked here, before any of them is used.
template <class A, class Client>
struct RedisLimiterBase {
  static_assert(
      lua::has_script<A>,
      "sluice: Redis has scripts for the built-in algorithms, AnyAlgorithm and AllOf of those.");
  static_assert(ScriptRunner<Client>,
                "sluice: a client needs run(script, call). See ScriptRunner.");

  using type = KeyedCalls<RedisStore<A, Client>, A, std::string_view>;
};

}  // namespace detail

/// The keys of a batch: a range of strings or of views, but not of strings made on the fly.
template <class T>
concept KeyRange = std::ranges::forward_range<const T> &&
    detail::LastingText<std::ranges::range_reference_t<const T>>;

/// One limit for each key, shared by every process that uses the same Redis and prefix. It decides
/// as a `KeyedLimiter<std::string, A>` does, to the microsecond and on the server's clock. Each
/// call is one atomic script and one round trip. Any thread may make any call.
///
/// `allow`, `try_acquire` and the other calls that all limiters share are in `LimiterCalls`.
/// `charge`, `block_for` and `reset` return false if the store did not answer. Dropping a permit,
/// or settling it at the cost reserved, takes no round trip.
///
/// The `_async` calls never wait for Redis. Their callback runs exactly once, on a thread of the
/// client or inside the call, and must neither block nor throw. The destructor waits for the
/// callbacks that are due, so none of them may destroy the limiter.
template <LimitAlgorithm A = SlidingWindow, class Client = RedisClient>
class RedisLimiter : public detail::RedisLimiterBase<A, Client>::type {
 public:
  using Key = std::string;
  using KeyView = std::string_view;
  using Options = RedisLimiterOptions<A>;

  /// It does not connect. It needs a `prefix`. It refuses a window or an offset that is no whole
  /// number of microseconds, as does a call that brings such a rule.
  RedisLimiter(Client client, const A& rule, const Options& options = {})
      : RedisLimiter::KeyedCalls{std::in_place, std::move(client), rule, options} {}

  /// Only compile errors that say what to do.
  template <class Window = Duration>
  RedisLimiter(Client client, detail::BareLimit mistake, Window = {},
               const Options& = {}) requires std::convertible_to<Rate, A>;
  RedisLimiter(const RedisLimiter&) = delete;  // use a reference or a std::unique_ptr
  RedisLimiter& operator=(const RedisLimiter&) = delete;

  /// Forgives one key, whatever it holds.
  bool reset(KeyView key) { return this->store_.reset(key); }

  /// `try_acquire`, with a callback. The key and the rule are copied.
  template <CostFor<A> N = CostOf<A>>
  void try_acquire_async(KeyView key, N cost,
                         std::function<void(Decision)> done) requires AsyncScriptRunner<Client> {
    acquire_async(detail::to_amount(cost), nullptr, key, std::move(done));
  }

  template <CostFor<A> N = CostOf<A>>
  void try_acquire_async(KeyView key, N cost, const A& rule,
                         std::function<void(Decision)> done) requires AsyncScriptRunner<Client> {
    acquire_async(detail::to_amount(cost), &rule, key, std::move(done));
  }

  /// `try_reserve`, with a callback. `Permit::settle_async` settles without waiting.
  template <CostFor<A> N = CostOf<A>>
  void try_reserve_async(KeyView key, N cost, std::function<void(PermitFor<N>)> done) requires
      AsyncScriptRunner<Client> {
    reserve_async(detail::to_amount(cost), nullptr, key, std::move(done));
  }

  template <CostFor<A> N = CostOf<A>>
  void try_reserve_async(KeyView key, N cost, const A& rule,
                         std::function<void(PermitFor<N>)> done) requires
      AsyncScriptRunner<Client> {
    reserve_async(detail::to_amount(cost), &rule, key, std::move(done));
  }

  /// `peek`, with a callback.
  template <CostFor<A> N = CostOf<A>>
  void peek_async(KeyView key, N cost,
                  std::function<void(Decision)> done) requires AsyncScriptRunner<Client> {
    if (!done) detail::refuse("the callback is empty");
    this->store_.run_async(detail::Peek<detail::AmountOf<N>>{detail::to_amount(cost)}, nullptr, key,
                           std::move(done));
  }

  /// `block_for`, with a callback.
  template <ChronoDuration D>
  void block_for_async(KeyView key, D length,
                       std::function<void(bool)> done) requires AsyncScriptRunner<Client> {
    if (!done) detail::refuse("the callback is empty");
    const detail::Block block{{}, detail::to_duration(length)};
    if (block.length.count() <= 0) {
      return detail::call_back([callback = std::move(done)] { callback(true); });
    }
    this->store_.run_async(block, nullptr, key,
                           [callback = std::move(done)](detail::Change change) {
                             callback(change == detail::Change::recorded);
                           });
  }

  template <KeyRange Keys>
  [[nodiscard]] std::vector<Decision> try_acquire_batch(const Keys& keys) {
    return try_acquire_batch(keys, 1);
  }

  /// `try_acquire(key, cost)` for each key in turn, pipelined. Each is decided by itself.
  template <KeyRange Keys, CostFor<A> N = CostOf<A>>
  [[nodiscard]] std::vector<Decision> try_acquire_batch(const Keys& keys, N cost) {
    return acquire_each(keys, nullptr, [&] { return cost; });
  }

  template <KeyRange Keys, CostFor<A> N = CostOf<A>>
  [[nodiscard]] std::vector<Decision> try_acquire_batch(const Keys& keys, N cost, const A& rule) {
    return acquire_each(keys, &rule, [&] { return cost; });
  }

  /// With a cost for each key. It refuses any other number of costs.
  template <KeyRange Keys, std::ranges::forward_range Amounts>
  [[nodiscard]] std::vector<Decision> try_acquire_batch(
      const Keys& keys,
      const Amounts& costs) requires CostFor<std::ranges::range_value_t<Amounts>, A> {
    return acquire_each(keys, nullptr, cost_reader(keys, costs));
  }

  template <KeyRange Keys, std::ranges::forward_range Amounts>
  [[nodiscard]] std::vector<Decision> try_acquire_batch(
      const Keys& keys, const Amounts& costs,
      const A& rule) requires CostFor<std::ranges::range_value_t<Amounts>, A> {
    return acquire_each(keys, &rule, cost_reader(keys, costs));
  }

 private:
  template <class Amount>
  void acquire_async(const Amount& amount, const A* rule, KeyView key,
                     std::function<void(Decision)> done) {
    if (!done) detail::refuse("the callback is empty");
    this->store_.run_async(detail::Acquire<Amount>{amount}, rule, key, std::move(done));
  }

  template <class Amount>
  void reserve_async(const Amount& amount, const A* rule, KeyView key,
                     std::function<void(Permit<Amount>)> done) {
    if (!done) detail::refuse("the callback is empty");
    auto deliver = [permit = this->open_permit(amount, rule, key), callback = std::move(done)](
                       const detail::Reserved<limit_count<A>>& reserved) mutable {
      if (reserved.decision) permit->hold(reserved.receipt);
      callback(Permit<Amount>{reserved.decision, std::move(permit)});
    };
    this->store_.run_async(detail::Reserve<Amount, limit_count<A>>{amount}, rule, key,
                           std::move(deliver));
  }

  template <class Keys, class Amounts>
  static auto cost_reader(const Keys& keys, const Amounts& costs) {
    if (std::ranges::distance(keys) != std::ranges::distance(costs)) {
      detail::refuse("a batch needs as many costs as keys");
    }
    return [next = std::ranges::begin(costs)]() mutable { return *next++; };
  }

  template <class Keys, class NextCost>
  std::vector<Decision> acquire_each(const Keys& keys, const A* rule, NextCost next_cost) {
    using Amount = detail::AmountOf<decltype(next_cost())>;
    std::vector<std::pair<KeyView, Amount>> calls;
    for (const KeyView key : keys) {
      calls.emplace_back(key, detail::to_amount(next_cost()));
    }
    return this->store_.template run_batch<Amount>(calls, rule);
  }
};

template <class Client>
RedisLimiter(Client, Rate, const RedisLimiterOptions<SlidingWindow>& = {})
    -> RedisLimiter<SlidingWindow, Client>;

}  // namespace sluice
