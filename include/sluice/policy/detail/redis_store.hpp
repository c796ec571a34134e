#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/base/call_back.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/policy/detail/limit_key.hpp>
#include <sluice/policy/detail/redis_charge.hpp>
#include <sluice/policy/detail/redis_table.hpp>
#include <sluice/policy/detail/store.hpp>
#include <sluice/redis/detail/calls_in_flight.hpp>
#include <sluice/redis/redis_client.hpp>

namespace sluice::detail {

/// A `RedisTable` for each rate, on one client. A limit keeps its table under a new rate. Another
/// one would lack what was counted during an outage, and would report the old one as a clash.
class RedisPolicyStore final : public PolicyStore {
 public:
  /// Each limit adds its own settings to `options`.
  RedisPolicyStore(const RedisClient& client, RedisLimiterOptions<AnyAlgorithm> options)
      : client_{client}, options_{std::move(options)} {}

  std::shared_ptr<RateTable> open(const PolicyLimit& limit, TableRole role,
                                  const FormerRate* former) override {
    const bool can_stay = former != nullptr &&
                          limit.when_unavailable == former->limit.when_unavailable &&
                          limit.local_share == former->limit.local_share;
    if (can_stay && limit.rate == former->limit.rate) return former->table;
    RedisLimiterOptions<AnyAlgorithm> options = options_;
    options.prefix.append(":").append(stored_name(limit.name));
    if (role == TableRole::strikes) options.prefix.append(":strikes");
    options.when_unavailable = limit.when_unavailable;
    options.local_share = limit.local_share;
    // It is made in any case, since that refuses a bad rule before anything has changed.
    const std::shared_ptr<RateTable> table =
        std::make_shared<RedisTable>(client_, limit, role, options);
    return can_stay ? former->table : table;
  }

  void carry_over(const PolicyLimit& limit, RateTable& table, const FormerRate& former) override {
    if (&table == former.table.get() && limit.rate != former.limit.rate) {
      static_cast<RedisTable&>(table).reconfigure(*limit.rate);
    }
  }

  [[nodiscard]] bool is_remote() const noexcept override { return true; }

  /// On the caller's own thread, so that no callback of another can hold it up.
  void charge(Check& check) override {
    RedisCharge steps{check, layout()};
    for (RedisCharge::Round round = steps.advance({}); !round.calls.empty();) {
      const RoundTrips::Start start = std::chrono::steady_clock::now();
      std::vector<ScriptReply> replies = client_.run_batch(*round.script, round.calls);
      round_trips.add_since(start);
      round = steps.advance(std::move(replies));
    }
  }

  void charge_async(Check&& check, const std::function<void(Check)>& done) override {
    advance(std::make_shared<AsyncCharge>(*this, std::move(check), done));
  }

  void wait_for_charges() override { charges_.wait_for_all(); }

 private:
  struct AsyncCharge {
    AsyncCharge(RedisPolicyStore& store, Check given, std::function<void(Check)> callback)
        : flight{store.charges_},
          check{std::move(given)},
          steps{check, store.layout()},
          done{std::move(callback)} {}

    CallsInFlight::Flight flight;
    Check check;
    RedisCharge steps;
    std::function<void(Check)> done;
    std::vector<ScriptReply> replies;
    /// Whoever brings it to 0 sees all that the others wrote.
    std::atomic<std::size_t> awaited{0};
  };

  [[nodiscard]] redis::Layout layout() const { return client_.loop_->get().layout(); }

  void advance(const std::shared_ptr<AsyncCharge>& charge) {
    RedisCharge::Round round = charge->steps.advance(std::move(charge->replies));
    if (round.calls.empty()) {
      return call_back([charge] {
        charge->flight.end_after(
            [&] { std::exchange(charge->done, nullptr)(std::move(charge->check)); });
      });
    }
    charge->replies.assign(round.calls.size(), {});
    charge->awaited = round.calls.size();
    // The last reply can end the check, and with it this store, before its call has returned.
    const RedisClient client = client_;
    const RoundTrips::Start start = std::chrono::steady_clock::now();
    for (std::size_t index = 0; index < round.calls.size(); ++index) {
      client.run_async(*round.script, std::move(round.calls[index]),
                       [this, charge, index, start](ScriptReply reply) {
                         charge->replies[index] = std::move(reply);
                         if (--charge->awaited != 0) return;
                         round_trips.add_since(start);
                         advance(charge);
                       });
    }
  }

  RedisClient client_;
  RedisLimiterOptions<AnyAlgorithm> options_;
  CallsInFlight charges_;
};

}  // namespace sluice::detail
